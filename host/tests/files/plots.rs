use png::{BitDepth, ColorType};
use warpfold::heat::{Array, Shape};
use warpfold::io::{ArrayView, Colours, Field, Grid, Lines, OutputFile, problem::ProblemFile};

use crate::{TestDirectory, assert_error_contains};

/// Writes a `.png`, and returns the positions, from the top left, of the pixels of each of `colours`.
fn find_pixels<const N: usize>(
    fill: impl FnMut(&mut OutputFile) -> anyhow::Result<()>,
    colours: [[u8; 3]; N],
) -> [Vec<[usize; 2]>; N] {
    let bytes = std::fs::read(TestDirectory::new().write("a.png", fill).unwrap()).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    colours.map(|colour| {
        let matching = pixels.chunks(3).enumerate().filter(|(_, pixel)| *pixel == colour);
        matching.map(|(index, _)| [index % width, index / width]).collect()
    })
}

fn make_field<'a>(values: ArrayView<'a>, grid: Grid, colours: Colours<'a>) -> Field<'a> {
    Field { title: "Title", quantity: "Quantity", values, grid, colours, isolines: true, outlines: &[] }
}

#[test]
fn row_0_is_at_the_bottom_and_nan_is_grey() {
    let names = ["a".to_owned(), "b".to_owned()];
    let values = ArrayView::new(&[2, 2], &[0.0, f64::NAN, 1.0, 1.0]);
    let materials = make_field(values, Grid::unit_cells(2, 2), Colours::Categories(&names));
    let colours = [colorous::TABLEAU10[0].into_array(), colorous::TABLEAU10[1].into_array(), [224; 3]];
    let [a, b, nan] = find_pixels(|file| file.plot_fields(&[materials]), colours);
    assert_eq!([&a, &b, &nan].map(|positions| (positions.len() as f64 / 450f64.powi(2)).round()), [1.0, 2.0, 1.0]);
    let [a, b, nan] = [a, b, nan]
        .map(|positions| [0, 1].map(|axis| positions.iter().map(|p| p[axis]).sum::<usize>() / positions.len()));
    assert!(a[1] > b[1] + 400 && nan[0] > a[0] + 400, "{a:?} {b:?} {nan:?}");
}

#[test]
fn a_field_finer_than_the_pixels_is_averaged() {
    let stripes: Vec<f32> = (0..2 * 3600).map(|index| (index % 2) as f32).collect();
    let stripes = make_field(ArrayView::new(&[2, 3600], &stripes), Grid::unit_cells(3600, 2), Colours::Viridis);
    let [middle] =
        find_pixels(|file| file.plot_fields(&[stripes]), [colorous::VIRIDIS.eval_continuous(0.5).into_array()]);
    assert!(middle.len() >= 900 * 120, "{}", middle.len());
}

#[test]
fn one_spike_in_a_long_signal_shows() {
    let mut signal = vec![0f32; 200_000];
    signal[150_001] = 1.0;
    let lines = Lines { title: "Input", values: ArrayView::new(&[200_000], &signal), axis: 0, start: 0.0, step: 1.0 };
    let [line] = find_pixels(|file| file.plot_lines("sample", &[lines]), [colorous::CATEGORY10[0].into_array()]);
    let (top, bottom) = (line[0], line[line.len() - 1]);
    assert!(bottom[1] - top[1] > 250 && (930..1030).contains(&top[0]), "{top:?} {bottom:?}");
}

#[test]
fn any_range_can_be_drawn() {
    let ranges = [[0.0, 0.0], [f64::NAN, f64::INFINITY], [f64::MIN, f64::MAX], [0.0, 5e-324], [1.0, 1.0 + 1e-11]];
    for values in ranges {
        let values = ArrayView::new(&[1, 2], &values);
        let lines = Lines { title: "", values, axis: 1, start: 0.0, step: 1e-9 };
        let [frame] = find_pixels(
            |file| file.plot_fields(&[make_field(values, Grid::nodes(1e-9, 0.0), Colours::Inferno)]),
            [[30; 3]],
        );
        let [axes] = find_pixels(|file| file.plot_lines("", &[lines]), [[30; 3]]);
        assert!(frame.len() > 2000 && axes.len() > 2000);
    }
}

fn encode_png(colour: ColorType, depth: BitDepth, pixels: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 2, 2);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    encoder.write_header().unwrap().write_image_data(pixels).unwrap();
    bytes
}

/// Reads `bytes` as the file `name`, which is the mask of a problem's region.
fn read_mask(name: &str, bytes: impl AsRef<[u8]>) -> anyhow::Result<Shape> {
    let directory = TestDirectory::new();
    directory.create_file(name, bytes);
    let path = directory.create_file("p.toml", format!("grid.nodes = [2, 2]\nregion.mask = {name:?}"));
    Ok(ProblemFile::read(&path)?.problem.regions.remove(0).shape)
}

#[test]
fn a_mask_is_the_light_or_opaque_part_with_y_up() {
    let top_left = Shape::Mask(Array { shape: vec![2, 2], values: vec![false, false, true, false] });
    let images = [
        encode_png(ColorType::Grayscale, BitDepth::One, &[0b1000_0000, 0]),
        encode_png(ColorType::Grayscale, BitDepth::Eight, &[1, 0, 0, 0]),
        encode_png(ColorType::Grayscale, BitDepth::Sixteen, &[0, 1, 0, 0, 0, 0, 0, 0]),
        encode_png(ColorType::Rgb, BitDepth::Eight, &[255, 0, 0, 20, 20, 20, 0, 0, 0, 0, 0, 0]),
        encode_png(ColorType::GrayscaleAlpha, BitDepth::Eight, &[0, 255, 255, 0, 0, 0, 0, 0]),
    ];
    for bytes in &images {
        assert_eq!(read_mask("a.png", bytes).unwrap(), top_left);
    }
    assert_eq!(read_mask("a.txt", "0 0\n2 0\n").unwrap(), top_left);
    assert_error_contains(read_mask("a.png", &images[0][..45]), &["a.png", "truncated"]);
    assert_error_contains(read_mask("a.txt", "0 0\nnan 0\n"), &["a.txt", "NaN", "row 1"]);
}
