//! Tables in the styles of pandas, R, `numpy.savetxt` and spreadsheets read back equal or are rejected.

use crate::support::{TestDirectory, make_rng};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use warpfold::io::{self, ReadOptions};

const CASES_PER_STYLE: u64 = 250;

#[derive(Clone, Copy)]
enum Notation {
    /// `2.0`, `2.5`
    Repr,
    /// `2`, `2.5`
    Shortest,
    /// `2.500e0`
    Scientific,
    /// `1,234.50`
    Grouped,
}

#[derive(Clone, Copy)]
enum Header {
    None,
    Words,
    Quoted,
    Comment,
    /// The default names of a pandas frame: `0,1,2`.
    Range,
}

#[derive(Clone, Copy)]
enum Index {
    None,
    /// Row numbers under an empty name.
    Unnamed,
    /// Quoted row numbers with no cell in the header, as `write.table` writes them.
    Implicit,
    Dates,
    Labels,
}

/// A name; the delimiter, decimal mark and missing-value marker; and the layout.
type Style = (&'static str, [&'static str; 3], Notation, Header, Index);

const STYLES: [Style; 17] = [
    ("pandas", [",", ".", ""], Notation::Repr, Header::Words, Index::Unnamed),
    ("pandas, no index", [",", ".", ""], Notation::Repr, Header::Words, Index::None),
    ("pandas, dates", ["\t", ".", ""], Notation::Repr, Header::Words, Index::Dates),
    ("pandas, default names", [",", ".", ""], Notation::Repr, Header::Range, Index::Unnamed),
    ("pandas, default names, no index", [",", ".", ""], Notation::Repr, Header::Range, Index::None),
    ("pandas, no header", [",", ".", "nan"], Notation::Repr, Header::None, Index::None),
    ("write.csv", [",", ".", "NA"], Notation::Shortest, Header::Quoted, Index::Unnamed),
    ("write.csv2", [";", ",", "NA"], Notation::Shortest, Header::Quoted, Index::Unnamed),
    ("write.table", [" ", ".", "NA"], Notation::Shortest, Header::Quoted, Index::Implicit),
    ("savetxt", [" ", ".", "nan"], Notation::Scientific, Header::None, Index::None),
    ("savetxt, header", [",", ".", "nan"], Notation::Scientific, Header::Comment, Index::None),
    ("savetxt, %g", [" ", ".", "nan"], Notation::Shortest, Header::Comment, Index::None),
    ("spreadsheet", [",", ".", ""], Notation::Shortest, Header::Words, Index::Labels),
    ("spreadsheet, grouped", [",", ".", "#N/A"], Notation::Grouped, Header::Words, Index::None),
    ("spreadsheet, German", [";", ",", ""], Notation::Shortest, Header::Words, Index::Dates),
    ("spreadsheet, German, grouped", [";", ",", ""], Notation::Grouped, Header::Words, Index::Labels),
    ("spreadsheet, German, tabs", ["\t", ",", "#N/A"], Notation::Shortest, Header::Words, Index::None),
];

fn format_number(value: f64, notation: Notation, decimal_mark: &str) -> String {
    let mut text = match notation {
        Notation::Repr => format!("{value:?}"),
        Notation::Shortest => format!("{value}"),
        Notation::Scientific => format!("{value:.9e}"),
        Notation::Grouped => format!("{value:.3}"),
    };
    if matches!(notation, Notation::Grouped) && value.abs() >= 1000.0 {
        text.insert(text.len() - "000.000".len(), '_');
    }
    text.replace('.', decimal_mark).replace('_', if decimal_mark == "." { "," } else { "." })
}

fn format_table(rows: &[Vec<f64>], style: Style, rng: &mut StdRng) -> String {
    let (_, [delimiter, decimal_mark, missing_marker], notation, header, index) = style;
    let quote = |text: String| {
        if text.contains([delimiter.chars().next().unwrap(), '\n']) { format!("\"{text}\"") } else { text }
    };
    let names = (0..rows[0].len()).map(|column| match (header, ["t", "Voltage (V)", "x2", "count"][column]) {
        (Header::Range, _) => column.to_string(),
        (Header::Quoted, name) => format!("\"{name}\""),
        (_, name) => name.to_owned(),
    });
    let index_name = match index {
        Index::None | Index::Implicit => None,
        Index::Unnamed => Some(String::new()),
        Index::Dates | Index::Labels => Some("key".to_owned()),
    };
    let names = index_name.into_iter().chain(names).collect::<Vec<_>>().join(delimiter);
    let mut lines = match header {
        Header::None => vec![],
        Header::Comment => vec![format!("# {names}")],
        _ => vec![names],
    };
    for (number, row) in rows.iter().enumerate() {
        let key = match (index, header) {
            (Index::None, _) => None,
            (Index::Unnamed | Index::Implicit, Header::Quoted) => Some(format!("\"{}\"", number + 1)),
            (Index::Unnamed | Index::Implicit, _) => Some(number.to_string()),
            (Index::Dates, _) => Some(format!("{:02}.03.2024 10:00", number + 1)),
            (Index::Labels, _) if number + 1 == rows.len() => Some("north".into()),
            (Index::Labels, _) => {
                ["north", "Room 2 east", "#4", "% fat", "a, b", "x\n# y"].choose(rng).map(|&label| quote(label.into()))
            }
        };
        let format_cell = |&value: &f64| {
            if value.is_nan() { missing_marker.into() } else { quote(format_number(value, notation, decimal_mark)) }
        };
        let line = key.into_iter().chain(row.iter().map(format_cell)).collect::<Vec<_>>().join(delimiter);
        lines.push(if line.is_empty() { "\"\"".into() } else { line });
    }
    let line_end = *["\n", "\r\n"].choose(rng).unwrap();
    lines.join(line_end) + line_end
}

/// Returns rows with up to three decimals, of which the last has no missing value.
fn make_rows(rng: &mut StdRng) -> Vec<Vec<f64>> {
    let (row_count, width) = (rng.random_range(1..7), rng.random_range(1..5));
    let (limit, divisor) = (*[5, 2000, 900_000].choose(rng).unwrap(), *[1.0, 10.0, 1000.0].choose(rng).unwrap());
    let mut make_value = |may_be_missing: bool| match may_be_missing && rng.random_bool(0.15) {
        true => f64::NAN,
        false => f64::from(rng.random_range(-limit / 4..limit)) / divisor,
    };
    (1..=row_count).map(|row| (0..width).map(|_| make_value(row < row_count)).collect()).collect()
}

#[test]
fn tables_read_back_equal_or_are_rejected() {
    let (directory, options) = (TestDirectory::new(), ReadOptions { allow_missing: true, ..ReadOptions::default() });
    for style in STYLES {
        let mut rejections = Vec::new();
        for seed in 0..CASES_PER_STYLE {
            let mut rng = make_rng(seed);
            let rows = make_rows(&mut rng);
            let text = format_table(&rows, style, &mut rng);
            match io::read(&directory.create_file("a.csv", &text), &options) {
                Ok(input) => {
                    let array = input.array.as_host_view();
                    let values: Vec<f64> = (0..array.len()).map(|index| array.get(index)).collect();
                    let (actual, expected) = (format!("{values:?}"), format!("{:?}", rows.concat()));
                    assert_eq!((array.shape()[0], actual), (rows.len(), expected), "{}: {text:?}", style.0);
                }
                Err(error) => {
                    assert!(format!("{error:#}").contains("--"), "{}: {text:?}: {error:#}", style.0);
                    rejections.push(format!("{text:?}: {error:#}"));
                }
            }
        }
        // Only numeric names are ambiguous in most tables.
        let max_rejections = if matches!(style.3, Header::Range) { CASES_PER_STYLE } else { CASES_PER_STYLE / 5 };
        assert!(rejections.len() as u64 <= max_rejections, "{}: {rejections:#?}", style.0);
    }
}
