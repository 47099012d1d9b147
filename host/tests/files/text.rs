use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use warpfold::array::DynArray;
use warpfold::io::{self, ArrayView, Table, TextOptions};
use warpfold::{Dtype, dispatch_dtype};

use crate::{TestDirectory, assert_error_contains, make_proptest_config, read, to_f64_vec};

#[track_caller]
fn assert_reads(text: impl AsRef<[u8]>, flags: &str, shape: &[usize], values: &[f64]) {
    let input = String::from_utf8_lossy(text.as_ref());
    let array = read("a.csv", &text, flags).unwrap_or_else(|error| panic!("{input:?}: {error:#}"));
    assert_eq!((array.shape(), &to_f64_vec(&array)[..]), (shape, values), "{input:?}");
}

#[test]
fn all_dialects_give_the_same_numbers() {
    let canonical = "t,v\n0,1.5\n1,-1234.25\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{canonical}").encode_utf16().flat_map(bytes).collect();
    let encoded: [Vec<u8>; 3] =
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), b"t (\xb5s),v\n0,1.5\n1,-1234.25".into()];
    let texts = [
        canonical,
        "\u{feff}t,v\r\n0,1.5\r\n1,-1234.25\r\n\r\n",
        "t,v\r0,1.5\r1,-1234.25",
        "sep=;\nt;v\n0;1,5\n1;-1.234,25\n",
        "T\tV\n0\t1,5\n1\t−1234,25\n",
        "Results\n# t;v\n0;1,5\n1;-1234,25\n",
        "t|v\n0|1.5\n1|-1234.25\n",
        "  t (s)   v (mV)\n  0 \t 1.5   # first\n\n  1   -1.23425D+03\n",
        "t v\n0 1,5\n1 -1234,25\n",
        "\"t\",\"v\"\n\"0\",\"1.5\"\n\"1\",\"-1,234.25\"\n",
        "t,v\n0,\"1,5\"\n1,\"-1234,25\"\n",
        "# t v\n0.0e+00 1.5e+00\n% halfway\n1.0e+00 -1.23425e+03\n",
        "Run 7, in the cold room\n\nRate,1000\nOperator,Ada\nt,v\ns,mV\n0, 1.5\n1, -1234.25\n",
        ",Results,,\n,,,\n,t,v,\n,0,1.5,\n,,,\n,1,-1234.25,\n",
    ];
    for text in texts.map(Vec::from).into_iter().chain(encoded) {
        assert_reads(&text, "", &[2, 2], &[0.0, 1.5, 1.0, -1234.25]);
        assert_reads(&text, "--column v", &[2], &[1.5, -1234.25]);
    }
}

#[test]
fn one_column_is_one_dimensional() {
    for text in [
        "1.5\n\n2\n",
        "Logger v1.2\nVoltage (V)\n1,5\n2\n",
        "Run 7 of 9\nvalue\n1.5\n2",
        "value\nmV\n1.5\n2",
        "1.5,\n2,\n",
    ] {
        assert_reads(text, "", &[2], &[1.5, 2.0]);
    }
    assert_reads("volts,\n1,\n2,\n", "", &[2], &[1.0, 2.0]);
    assert_reads(format!("{}1\n", "1,".repeat(1999)).repeat(2), "", &[2, 2000], &[1.0; 4000]);
    assert_reads("1,2,3", "", &[1, 3], &[1.0, 2.0, 3.0]);
    assert_eq!(format!("{:?}", to_f64_vec(&read("a.txt", "NaN\n-inf\n+Infinity", "").unwrap())), "[NaN, -inf, inf]");
}

#[test]
fn only_the_selected_column_must_hold_numbers() {
    let log = "Rate,1000\ntime,value,note\n2024-01-05 10:00,1.5,\"a,\nb\"\n2024-01-05 10:01,2,\n2024-01-05 10:02,3,\n";
    assert_reads(log, "--column VALUE", &[3], &[1.5, 2.0, 3.0]);
    assert_reads(log, "--column 1", &[3], &[1.5, 2.0, 3.0]);
    assert_reads(log, "", &[3], &[1.5, 2.0, 3.0]);
    assert_error_contains(read("a.csv", "10:00,1.5,2\n10:01,2.5,3\n", ""), &["line 1", "\"10:00\"", "--column"]);
    assert_error_contains(
        read("a.csv", log, "--column volts"),
        &["no column \"volts\"", r#"["time", "value", "note"]"#],
    );
    assert_error_contains(read("a.csv", "v,v\n1.0,2", "--column v"), &["[0, 1]", "named \"v\""]);
    assert_reads("Gain,2,1\nt,a,b\n0,3,4\n", "--column 1", &[1], &[3.0]);
    assert_reads("t,v\n-,-\n0,3\n", "--skip-rows 2 --column v", &[1], &[3.0]);
    let oscilloscope = "Length,3,,0.0,5\nUnit,V,,0.1,6\n,,,0.2,7\n,,,0.3,8\n,,,0.4,9\n";
    assert_reads(oscilloscope, "--column 4", &[5], &[5.0, 6.0, 7.0, 8.0, 9.0]);
}

#[test]
fn an_invalid_cell_is_never_skipped() {
    let cases = [
        ("1\n2\nabc\n4\n", "", ["line 3", "\"abc\""]),
        ("1\r\n\r\n# remark\r\n1.5x\r\n4\r\n", "", ["line 4", "\"1.5x\""]),
        ("1.5x\n2\n3\n", "", ["line 1", "\"1.5x\""]),
        ("v\n-\n2\n", "", ["line 2", "\"-\""]),
        ("v\nOVERLOAD\nOVERLOAD\n2\n", "", ["line 2", "\"OVERLOAD\""]),
        ("v\n1\n#DIV/0!\n2\n", "", ["line 3", "\"#DIV/0!\""]),
        ("abc,2.5\n3,4.5\n5,6.5\n", "", ["line 1", "\"abc\""]),
        ("1,2,3\n4,5\n6,7,8\n", "", ["line 2", "2 cells"]),
        ("a,b\n1.5,2\n3,4,5\n6,7\n", "--column a", ["line 3", "3 cells"]),
        ("t,v\n10:00,ERR\n10:01,2\n", "--column v", ["line 2", "\"ERR\""]),
        ("name,v\nfirst,ERR\nsecond,2\n", "--column v", ["line 2", "\"ERR\""]),
        ("v,note\n1,\"open\n2,b\n3,c\n", "--column v", ["line 2", "quote"]),
        ("t,v\n0,1\n1,2\nMean,1.5\n", "--column v", ["line 4", "--skip-footer 1"]),
        ("name,v\na,1\nb,2\nTotal,3\n", "--column v", ["line 4", "--skip-footer 1"]),
        ("1\n1e999\n", "", ["line 2", "1e999"]),
        ("#,1", "--decimal comma", ["a.csv", "only comments"]),
        ("v\n", "", ["a.csv", "no numbers"]),
    ];
    for (text, flags, words) in cases {
        assert_error_contains(read("a.csv", text, flags), &words);
    }
    assert_reads("t;400\n0;1\n1;2\nMean;1.5\n\n", "--skip-rows 1 --skip-footer 1", &[2, 2], &[0.0, 1.0, 1.0, 2.0]);
}

#[test]
fn ambiguous_text_needs_a_flag() {
    assert_error_contains(
        read("a.csv", "1,5\n2,5\n", ""),
        &["line 1", "\"1,5\"", "--delimiter comma", "--decimal comma"],
    );
    assert_reads("1,5\n2,5\n", "--delimiter comma", &[2, 2], &[1.0, 5.0, 2.0, 5.0]);
    assert_reads("1,5\n2,5\n", "--decimal ,", &[2], &[1.5, 2.5]);
    assert_error_contains(read("a.csv", "1,5\n2,05\n", ""), &["line 1", "--decimal comma"]);
    assert_reads("1,5\n2,05\n", "--decimal comma", &[2], &[1.5, 2.05]);
    assert_reads("a,b\n1,5\n2,5\n", "", &[2, 2], &[1.0, 5.0, 2.0, 5.0]);

    assert_error_contains(read("a.tsv", "1\t1,234\n2\t2,500\n", ""), &["\"1,234\"", "--decimal point"]);
    assert_reads("1\t1,234\n", "--decimal point", &[1, 2], &[1.0, 1234.0]);
    assert_reads("1;1,234\n", "", &[1, 2], &[1.0, 1.234]);
    assert_error_contains(read("a.csv", "1.5;2\n2,5;3\n", ""), &["line 2", "\"2,5\""]);
}

#[track_caller]
fn assert_values(text: &str, flags: &str, expected: &str) {
    let array = read("a.csv", text, flags).unwrap_or_else(|error| panic!("{text:?} {flags}: {error:#}"));
    assert_eq!(format!("{:?}", to_f64_vec(&array)).replace(".0", ""), format!("[{expected}]"), "{text:?} {flags}");
}

#[test]
fn missing_values_become_nan() {
    for (text, flags, expected) in [
        ("v\nn/a\n2\n", "", "NaN, 2"),
        ("v\n1\n\"\"\n#N/A\n2\n", "", "1, NaN, NaN, 2"),
        ("1,,3\n4,5,6\n", "", "1, NaN, 3, 4, 5, 6"),
        ("a,b\n1,\n3,\n", "", "1, NaN, 3, NaN"),
        ("1\t2\t3\n4\t\t6\n", "", "1, 2, 3, 4, NaN, 6"),
        ("id,Na,K\nx,NA,null\ny,N/A,7\n", "", "NaN, NaN, NaN, 7"),
        ("\"t\" \"v\"\n\"r1\" 5 NA\n\"r2\" 6 0.5\n", "", "5, NaN, 6, 0.5"),
        ("v\n***\n-99.9900\n-99.99\n8\n", "--missing *** --missing -99.99", "NaN, NaN, NaN, 8"),
        ("t;v\n1;-9,5\n2;0,5\n", "--missing -9.5 --column v", "NaN, 0.5"),
        ("a,b\n1,2\n,\n3,4\n", "--empty-rows missing", "1, 2, NaN, NaN, 3, 4"),
        ("a,b\n1,2\n,\n3,4\n", "--empty-rows skip", "1, 2, 3, 4"),
        ("v\n1\n\n3\n", "--empty-rows missing", "1, NaN, 3"),
    ] {
        assert_values(text, flags, expected);
    }
    assert_error_contains(read("a.csv", "t,v\n0,1\n1,\n", "--dtype i32"), &["line 3", "missing", "--dtype f64"]);
}

#[test]
fn meshes_and_lists_reject_missing_values() {
    let table = Table::parse("a", "t,v\n0,1\n1,NA\n".into(), &TextOptions::default()).unwrap();
    assert_error_contains(table.column::<f64>("v"), &["line 3", "missing value"]);
    let directory = TestDirectory::new();
    assert_error_contains(
        io::read_list(directory.create_file("a.csv", "1,,3\n").to_str().unwrap()),
        &["line 1", "missing value"],
    );
}

#[test]
fn each_ambiguity_names_a_flag_that_resolves_it() {
    for (text, flags, hint, expected) in [
        ("0\n0.5\n4.5\n", "", "--header yes", "0.5, 4.5"),
        ("0\n0.5\n4.5\n", "", "--header no", "0, 0.5, 4.5"),
        (",0,1\n0,3,30\n1,4,40\n", "--column 1", "--header yes", "30, 40"),
        (",0,1\n0,10,100\n", "", "--header yes", "10, 100"),
        (",0\n0,10\n1,20\n", "", "--header yes", "10, 20"),
        (",0.5,0.25\n0,3,30\n1,4,40\n", "", "--header yes", "3, 30, 4, 40"),
        ("0,1,2\n7,8,9\n", "", "--header yes", "7, 8, 9"),
        ("0,1,2\n7,8,9\n", "", "--header no", "0, 1, 2, 7, 8, 9"),
        ("0,1\n2024-01-05,5\n2024-01-06,7\n", "--column 1", "--header yes", "5, 7"),
        ("0,1\nOslo,5\nRiga,7\n", "--column 1", "--header yes", "5, 7"),
        ("city,0\nOslo,5\nRiga,7\n", "--column 1", "--header yes", "5, 7"),
        ("1,5\n2,10\n", "", "--delimiter comma", "1, 5, 2, 10"),
        (" 0 1\n0 7 8\n1 9 6\n", "", "--header yes", "7, 8, 9, 6"),
        (",u,u\n,p,q\nkey,,\nx,1,2\ny,3,4\n", "", "--skip-rows 3", "1, 2, 3, 4"),
        ("410,420\n0.5,1.5\n2.5,3.5\n", "", "--header yes", "0.5, 1.5, 2.5, 3.5"),
        ("city,2023,2024\nOslo,5,6\nRiga,7,8\n", "--column 2", "--header yes", "6, 8"),
        ("t;400\n0;1\n1;2\n", "", "--header yes", "0, 1, 1, 2"),
        ("t v\n1 7 0.5\n2 8 1.5\n", "", "--header yes", "7, 0.5, 8, 1.5"),
        ("08:15:00 3,5\n08:15:01 4,25\n", "--column 1", "--decimal comma", "3.5, 4.25"),
        ("May 3,5\nMay 4,25\n", "--column 1", "--delimiter comma", "5, 25"),
        ("v\n3 400,5\n5 600,5\n", "", "--delimiter semicolon", "3400.5, 5600.5"),
        ("k;n\n1;2.750\n2;80\n", "--column n", "--decimal comma", "2750, 80"),
        ("n\n2.750\n80\n", "", "--decimal point", "2.75, 80"),
        ("k;n\n1;2,750\n2;80\n", "--column n", "--decimal point", "2750, 80"),
        ("t,v\n0,2\n1,5\n,7\n", "--column v", "--skip-footer 1", "2, 5"),
        ("t,v\n0,2\n1,5\n,7\n", "--column v", "--skip-footer 0", "2, 5, 7"),
        ("k,v\na,2\nb,4\nAverage,3\nStd dev,1\n", "", "--skip-footer 2", "2, 4"),
        ("k,v\nAda,2\nMax,4\n", "", "--skip-footer 0", "2, 4"),
        ("day,v\n2024-01-05,2\n2024-01-06,4\nMoyenne,3\n", "", "--skip-footer 1", "2, 4"),
        ("Operator,Ada\nname,v\nx,1\n", "", "--skip-rows 1", "1"),
        ("a,b\n1,2\n,\n3,4\n", "--column a", "--empty-rows missing", "1, NaN, 3"),
        ("v\n1\n\n3\n", "", "--empty-rows skip", "1, 3"),
    ] {
        assert_error_contains(read("a.csv", text, flags), &["line", hint]);
        assert_values(text, &format!("{flags} {hint}"), expected);
    }
}

#[test]
fn rows_of_words_are_not_dropped() {
    for (text, flags) in [
        ("site,state,p,q\nn,on,HIGH,LOW\ns,on,4,3\n", "--column p"),
        ("site,p\nn,NA\ne,high\ns,4\n", "--column 1"),
        ("site,p\n\ne,high\n\ns,4\n", ""),
        ("p\nabout 1.5\n2\n3\n", ""),
        ("p,q\nHIGH,LOW\n4,3\n", ""),
        ("p,q,r\nhigh,low,off\n4,3,2\n", ""),
        ("p\n4.5\n######\n3.5\n", ""),
        ("p\n######\n3.5\n", ""),
        ("p,q\n1,2\n3\n4,5\n", ""),
    ] {
        assert_error_contains(read("a.csv", text, flags), &["line"]);
    }
    assert_values("k,p,q\nn,HIGH,LOW\ns,4,3\n", "--missing HIGH --missing LOW", "NaN, NaN, 4, 3");
}

#[test]
fn no_hint_discards_valid_rows() {
    for text in [
        "t,v\n0,1\n1,ERR\n2,3\n",
        "t,v\n0,ERR\n1,2\n",
        "t,v\n0,1\n1,2\n2,ERR\n",
        "1\n2\nx\n4\n",
        "a,1\nb,2\n",
        "a,NA\nb,2\nc,3\n",
        "t,v\n0,1\n1,2\n2\n3,4\n",
    ] {
        let message = format!("{:#}", read("a.csv", text, "").unwrap_err());
        assert!(!message.contains("--skip"), "{text:?}: {message}");
    }
}

#[test]
fn labels_may_start_with_a_comment_prefix() {
    for (text, expected) in [
        ("id,v\n#7,1\nx,2\n% salt,3\n# a remark, with a comma\n//share,4\n", "1, 2, 3, 4"),
        ("#7,1\nx,2\ny,3\n", "1, 2, 3"),
        ("colour,v\n#ff0000,1\n#00ff00,2\n", "1, 2"),
        ("note,v\n\"one\n# two\",1\nthree,2\n", "1, 2"),
        ("t,v\n0,1\n#1,50\n# it's \"off\n2,3\n", "1, 3"),
        ("day,v\n2024-01-05,1\n########,2\n2024-01-07,3\n", "1, 2, 3"),
    ] {
        assert_values(text, "--column 1", expected);
    }
}

#[test]
fn all_levels_of_an_unnamed_index_are_labels() {
    assert_values(",,v\n2023,1,5\n2023,2,6\n", "", "5, 6");
}

#[test]
fn a_name_takes_precedence_over_an_index() {
    let oscilloscope = "x-axis,2,4\nsecond,Volt,Volt\n0,5,50\n1,6,60\n";
    assert_values(oscilloscope, "--column 2", "5, 6");
    assert_values(oscilloscope, "--column 0", "0, 1");
}

#[test]
fn text_flags_are_rejected_for_binary_files() {
    let directory = TestDirectory::new();
    for name in ["a.npy", "a.npz"] {
        directory.save(name, &[2], &[1, 2]);
        for flag in
            ["--skip-rows=1", "--skip-footer=1", "--header=no", "--missing=1", "--decimal=point", "--delimiter=tab"]
        {
            assert_error_contains(
                read(name, directory.read_bytes(name), flag),
                &[name, flag.split('=').next().unwrap()],
            );
        }
    }
}

#[test]
fn integers_stay_exact() {
    assert_eq!(read("a.txt", "138\n2377900603251717750", "").unwrap().values::<i64>(), [138, 2377900603251717750]);
    assert_eq!(read("a.txt", "1\n2.0", "").unwrap().dtype(), Dtype::F64);
    assert_eq!(read("a.txt", "1\n2.0", "--dtype i32").unwrap().values::<i32>(), [1, 2]);
    assert_error_contains(read("a.txt", "1\n2.5", "--dtype i32"), &["line 2", "not a whole number"]);
    assert_error_contains(read("a.txt", "0.5 9223372036854775808", "--column 1"), &["overflow i64"]);
    assert_reads("100000000000000000000\n1e3", "", &[2], &[1e20, 1e3]);
}

#[test]
fn a_table_of_several_chunks_keeps_its_rows_and_line_numbers() {
    let text: String = (0..200_000).map(|row| format!("{row};{row},5\n{}", ["\n", "", ""][row % 3])).collect();
    let expected = (0..200_000).flat_map(|row| [row.into(), f64::from(row) + 0.5]);
    assert!(to_f64_vec(&read("a.csv", &text, "").unwrap()).into_iter().eq(expected));
    assert_error_contains(read("a.csv", text.replace("150000,5", "x"), ""), &["line 200001,"]);
}

#[test]
fn a_list_is_typed_or_a_file() {
    assert_eq!(io::read_list("-1,2, 3").unwrap().values::<i64>(), [-1, 2, 3]);
    assert_eq!(io::read_list("[0.5 1]").unwrap().values::<f64>(), [0.5, 1.0]);
    let directory = TestDirectory::new();
    let from_file = |text| io::read_list(directory.create_file("mask.txt", text).to_str().unwrap());
    assert_eq!(from_file("1,2\n").unwrap().shape(), [2]);
    assert_error_contains(from_file("1 2\n3 4\n"), &["mask.txt", "one row or column"]);
    assert_error_contains(io::read_list("1,,2"), &["\"\" is not a number"]);
    assert_error_contains(io::read_list("absent.csv"), &["absent.csv"]);
}

fn write_to_string(name: &str, arrays: &[(&str, ArrayView)]) -> String {
    std::fs::read_to_string(TestDirectory::new().write(name, |file| file.write_arrays(arrays)).unwrap()).unwrap()
}

#[test]
fn text_has_one_line_per_row() {
    let table = ArrayView::new(&[2, 2], &[0.1f32, f32::NAN, 3.0, f32::NEG_INFINITY]);
    assert_eq!(write_to_string("a.csv", &[("a", table)]), "0.1,nan\n3.0,-inf\n");
    assert_eq!(write_to_string("a.txt", &[("a", table)]), "0.1 nan\n3.0 -inf\n");
    let columns = [("min", ArrayView::new(&[2], &[1e-7, 2.5])), ("at", ArrayView::new(&[2], &[i64::MAX, 0]))];
    assert_eq!(write_to_string("a.tsv", &columns), "min\tat\n1e-7\t9223372036854775807\n2.5\t0\n");
    let values: Vec<i32> = (0..300_000).collect();
    let text = write_to_string("a.csv", &[("a", ArrayView::new(&[values.len()], &values))]);
    assert!(text.lines().map(|line| line.parse::<i32>().unwrap()).eq(values));
}

#[test]
fn written_digits_read_back_exactly() {
    let bits: Vec<u64> = StdRng::seed_from_u64(7).random_iter().take(6000).collect();
    let arrays = [
        ("a.csv", DynArray::new(&[2000, 3], bits.iter().map(|&bits| f64::from_bits(bits)).collect())),
        ("a.tsv", DynArray::new(&[3, 2000], bits.iter().map(|&bits| f32::from_bits(bits as u32)).collect())),
        ("a.dat", DynArray::new(&[3000, 2], bits.iter().map(|&bits| bits as i64).collect())),
    ];
    for (name, array) in arrays {
        let array = array.unwrap();
        let actual =
            read(name, write_to_string(name, &[("a", array.as_host_view())]), &format!("--dtype {}", array.dtype()))
                .unwrap();
        let digits = |array: &DynArray| dispatch_dtype!(array.dtype(), T => format!("{:?}", array.values::<T>()));
        assert_eq!((actual.shape(), digits(&actual)), (array.shape(), digits(&array)));
    }
}

proptest! {
    #![proptest_config(make_proptest_config())]

    #[test]
    fn any_dialect_reads_correctly_and_any_invalid_cell_is_reported(
        rows in (1..5usize).prop_flat_map(|width| vec(vec(-9999..9999i32, width), 2..7)),
        (delimiter, mark) in select(&[(",", "."), (", ", "."), (";", "."), (";", ","), ("\t", ","), ("  ", "."), (" ", ",")]),
        above in select(&["", "# remark, 1\n", "A long title of the run\n\n", "Model: X2\nDate: 2024-01-05\n"]),
        line_end in select(&["\n", "\r\n", "\r", "\n\n"]),
        invalid in select(&["x", "--", "1.2.3", "#DIV/0!"]),
        index: usize,
    ) {
        let width = rows[0].len();
        let values: Vec<f64> = rows.concat().into_iter().map(|value| f64::from(value) / 100.0).collect();
        let mut cells: Vec<String> = values.iter().map(|value| format!("{value:.2}").replace('.', mark)).collect();
        let text = |cells: &[String]| {
            let header = ["a", "b", "c", "d"][..width].join(delimiter);
            let lines: Vec<String> = cells.chunks(width).map(|row| row.join(delimiter)).collect();
            format!("{above}{header}{line_end}{}", lines.join(line_end))
        };
        prop_assert_eq!(to_f64_vec(&read("a.csv", text(&cells), "").unwrap()), &values[..]);
        let last_column: Vec<f64> = values.chunks(width).map(|row| row[width - 1]).collect();
        let flags = format!("--column {}", ["a", "b", "c", "d"][width - 1]);
        prop_assert_eq!(to_f64_vec(&read("a.csv", text(&cells), &flags).unwrap()), last_column);

        cells[index % values.len()] = invalid.into();
        let result = read("a.csv", text(&cells), "");
        prop_assert!(result.as_ref().is_err_and(|error| format!("{error:#}").contains("line")), "{:?}", result);
    }

    #[test]
    fn arbitrary_text_gives_at_most_one_row_per_line_or_an_error_that_names_the_file(
        tokens in vec(select(&["1", "-2.5", "1,234", "e", "nan", "a", "é", "\u{feff}", ",", ";", "\t", " ", "\"", "#", "(", "\n", "\n", "\r"]), 0..24),
        flags in select(&["", "--column 0", "--column a", "--delimiter space", "--decimal comma", "--skip-rows 1 --skip-footer 1", "--header yes", "--header no", "--empty-rows missing"]),
    ) {
        let text = tokens.concat();
        match read("a.csv", &text, flags) {
            Ok(array) => prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&array.shape()[0])),
            Err(error) => prop_assert!(error.to_string().contains("a.csv")),
        }
    }
}
