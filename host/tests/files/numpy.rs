//! `.npy` and `.npz` files.

use std::io::Write;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use warpfold::Dtype;
use warpfold::array::DynArray;
use warpfold::io::{ArrayView, Npz, convert_to_vec};
use zip::CompressionMethod;

use crate::{TestDirectory, assert_error_contains, corrupt_bytes, make_proptest_config, read, to_f64_vec};

fn make_npy(descr: &str, fortran_order: bool, shape: &[usize], values: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let order = if fortran_order { "True" } else { "False" };
    make_npy_with_header(&format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n"), values)
}

fn make_npy_with_header(header: &str, values: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values].concat()
}

fn make_npz(npy: &[u8], method: CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("arr_0.npy", zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
    archive.write_all(npy).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Returns the row-major index of each element of a Fortran-order file.
fn list_fortran_indices(shape: &[usize]) -> Vec<i32> {
    let convert_position = |mut position: usize| {
        shape.iter().fold(0, |index, len| {
            let axis_index = position % len;
            position /= len;
            index * len + axis_index
        })
    };
    (0..shape.iter().product()).map(|position| convert_position(position) as i32).collect()
}

#[test]
fn every_numeric_type_is_widened_in_both_byte_orders() {
    let cases: [(&str, &[u8], Dtype, f64); 12] = [
        ("b1", &[1], Dtype::I32, 1.0),
        ("i1", &(-100i8).to_le_bytes(), Dtype::I32, -100.0),
        ("u1", &[200], Dtype::I32, 200.0),
        ("i2", &(-30_000i16).to_le_bytes(), Dtype::I32, -30_000.0),
        ("u2", &60_000u16.to_le_bytes(), Dtype::I32, 60_000.0),
        ("i4", &(-2_000_000_000i32).to_le_bytes(), Dtype::I32, -2e9),
        ("u4", &4_000_000_000u32.to_le_bytes(), Dtype::I64, 4e9),
        ("i8", &(-5_000_000_000i64).to_le_bytes(), Dtype::I64, -5e9),
        ("u8", &5_000_000_000u64.to_le_bytes(), Dtype::I64, 5e9),
        ("f2", &[0x00, 0xbe], Dtype::F32, -1.5),
        ("f4", &0.375f32.to_le_bytes(), Dtype::F32, 0.375),
        ("f8", &0.1f64.to_le_bytes(), Dtype::F64, 0.1),
    ];
    for (code, little, dtype, value) in cases {
        let big: Vec<u8> = little.iter().rev().copied().collect();
        for (order, bytes) in [('<', little), ('>', &big)] {
            let array = read("a.NPY", make_npy(&format!("{order}{code}"), false, &[], bytes), "").unwrap();
            assert_eq!(
                (array.dtype(), array.shape(), to_f64_vec(&array)),
                (dtype, &[][..], vec![value]),
                "{order}{code}"
            );
        }
    }
}

#[test]
fn files_of_several_chunks_and_tiles_keep_their_order() {
    let shapes: [&[usize]; 5] = [&[1_100_003, 2], &[1031, 1201], &[3, 70_001], &[53, 47, 67], &[1, 4_200_001]];
    for shape in shapes {
        let bytes: Vec<u8> = list_fortran_indices(shape).into_iter().flat_map(i32::to_be_bytes).collect();
        let file = make_npy(">i4", true, shape, &bytes);
        for array in [read("a.npy", &file, ""), read("a.npz", make_npz(&file, CompressionMethod::Stored), "")] {
            assert!(array.unwrap().values::<i32>().iter().copied().eq(0..bytes.len() as i32 / 4), "{shape:?}");
        }
    }
}

#[test]
fn headers_may_be_any_python_literal_that_numpy_accepts() {
    for header in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (4L, 6L), }          \n",
        "{u'descr': u'|u1', u'fortran_order': False, u'shape': (4L, 6L)}\n",
        "{\"shape\":(4,6,),\"fortran_order\":False,\"descr\":\"<u1\"}",
        "{ 'shape' : ( 4 , 6 ) ,\n 'descr' : '=u1' , 'fortran_order' : False }\n",
    ] {
        let array = read("a.npy", make_npy_with_header(header, &[9; 24]), "").unwrap();
        assert_eq!((array.shape(), array.values::<i32>()), (&[4, 6][..], &[9; 24][..]), "{header}");
    }
    for shape in ["(4 6)", "(4,,6)", "(-4, 6)", "(4.0, 6)", "(L,)", "[4, 6]"] {
        let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}");
        assert_error_contains(read("a.npy", make_npy_with_header(&header, &[9; 24]), ""), &["invalid header", shape]);
    }
}

#[test]
fn versions_2_and_3_have_a_four_byte_header_length() {
    let header = b"{'descr': '|u1', 'fortran_order': False, 'shape': ()}";
    let read_version = |version: [u8; 2]| {
        read("a.npy", [b"\x93NUMPY", &version[..], &(header.len() as u32).to_le_bytes(), header, &[9]].concat(), "")
    };
    assert_eq!([[2, 0], [3, 0]].map(|version| to_f64_vec(&read_version(version).unwrap())), [[9.0]; 2]);
    assert_error_contains(read_version([2, 1]), &["version 2.1"]);
    assert_error_contains(read_version([4, 0]), &["version 4.0"]);
}

#[test]
fn unsupported_types_are_rejected_by_name() {
    for (descr, name) in [("<c16", "complex"), ("|O", "object"), ("<U3", "string"), ("<M8[ns]", "date")] {
        assert_error_contains(read("a.npy", make_npy(descr, false, &[1], &[0; 16]), ""), &["a.npy", name]);
    }
    let header = "{'descr': [('t', '<f8'), ('v', '<f4')], 'fortran_order': False, 'shape': (1,), }";
    assert_error_contains(read("a.npy", make_npy_with_header(header, &[0; 12]), ""), &["structured"]);
}

#[test]
fn a_truncated_file_is_rejected_with_its_byte_counts() {
    assert_error_contains(
        read("a.npy", make_npy("<f8", false, &[10], &[0; 72]), ""),
        &["truncated", "80 bytes", "has 72"],
    );
    assert_error_contains(
        read("a.npy", make_npy("<f4", false, &[1 << 50], &[]), ""),
        &["declares 4503599627370496 bytes"],
    );
    assert_error_contains(read("a.npy", make_npy("<f4", false, &[1 << 50, 0, 1 << 50], &[]), ""), &["too large"]);
    assert_error_contains(read("a.npy", &make_npy("<f8", false, &[1], &[])[..20], ""), &["truncated", "20 bytes"]);
    assert_error_contains(read("a.npy", "1,2,3\n4,5,6\n", ""), &["not an .npy file"]);
    assert_error_contains(read("a.npy", make_npy_with_header(&"(".repeat(5000), &[]), ""), &["invalid header"]);
    assert_error_contains(DynArray::zeros(&[1 << 50], Dtype::F32).map_err(Into::into), &["out of memory", "4.50 PB"]);
}

#[test]
fn conversion_only_rounds() {
    let make_f64_npy = |values: &[f64]| make_npy("<f8", false, &[values.len()], bytemuck::cast_slice(values));
    assert_eq!(read("a.npy", make_f64_npy(&[-3.0, 2e9]), "--dtype i32").unwrap().values::<i32>(), [-3, 2_000_000_000]);
    assert_eq!(read("a.npy", make_f64_npy(&[0.1]), "--dtype float32").unwrap().values::<f32>(), [0.1]);
    assert_error_contains(
        read("a.npy", make_f64_npy(&[1.0, 2.5]), "--dtype i64"),
        &["2.5 at index 1", "not a whole number"],
    );
    assert_error_contains(read("a.npy", make_f64_npy(&[f64::NAN]), "--dtype i32"), &["NaN"]);
    assert_error_contains(read("a.npy", make_f64_npy(&[2f64.powi(63)]), "--dtype i64"), &["overflow"]);
    assert_error_contains(read("a.npy", make_f64_npy(&[1e39]), "--dtype f32"), &["overflow f32"]);
    let largest = make_npy("<u8", false, &[1], &[255; 8]);
    assert_error_contains(read("a.npy", &largest, ""), &["18446744073709551615", "overflow i64"]);
    assert_eq!(to_f64_vec(&read("a.npy", &largest, "--dtype f64").unwrap()), [2f64.powi(64)]);
    assert_error_contains(convert_to_vec::<i32>(vec![1i64 << 31].into()), &["overflow i32"]);
    let values = convert_to_vec::<f64>((0..3_000_000).collect::<Vec<i32>>().into()).unwrap();
    assert!(values.iter().copied().eq((0..3_000_000).map(f64::from)));
    let values = DynArray::from([&values[..], &[0.5]].concat());
    assert_error_contains(convert_to_vec::<i32>(values), &["0.5 at index 3000000"]);
}

#[test]
fn a_column_is_selected_by_index() {
    let file = make_npy("|u1", false, &[3, 2], &[1, 2, 3, 4, 5, 6]);
    assert_eq!(read("a.npy", &file, "--column 1").unwrap().values::<i32>(), [2, 4, 6]);
    assert_error_contains(read("a.npy", &file, "--column 2"), &["no column \"2\""]);
}

static TWO_ARRAYS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let arrays = [("x", ArrayView::new(&[2], &[1.5f32, 2.5])), ("n", ArrayView::new(&[], &[0x1234_5678_i64]))];
    std::fs::read(TestDirectory::new().write("a.npz", |file| file.write_arrays(&arrays)).unwrap()).unwrap()
});

#[test]
fn archive_entries_are_read_by_key() {
    let mut bytes = TWO_ARRAYS.clone();
    assert_eq!(Npz::open(&TestDirectory::new().create_file("a.npz", &bytes)).unwrap().keys(), ["x", "n"]);
    assert_eq!(read("a.npz", &bytes, "--key x").unwrap().values::<f32>(), [1.5, 2.5]);
    assert_error_contains(read("a.npz", &bytes, ""), &["a.npz", r#"["x", "n"]"#, "--key"]);
    assert_error_contains(read("a.npz", &bytes, "--key y"), &["no array \"y\""]);
    assert_error_contains(read("a.npz", &bytes[..200], ""), &["truncated", "200 bytes"]);
    let value = bytes.windows(4).position(|word| word == [0x78, 0x56, 0x34, 0x12]).unwrap();
    bytes[value] = 0;
    assert_error_contains(read("a.npz", &bytes, "--key n"), &["array \"n\"", "checksum"]);
}

#[test]
fn a_compressed_archive_of_one_array_needs_no_key() {
    let file = make_npz(&make_npy("|i1", true, &[2, 2], &[1, 3, 2, 4]), CompressionMethod::Deflated);
    assert_eq!(read("a.npz", file, "").unwrap().values::<i32>(), [1, 2, 3, 4]);
}

#[test]
fn the_written_header_is_aligned_as_numpy_requires() {
    let directory = TestDirectory::new();
    let bytes =
        std::fs::read(directory.write("a.npy", |file| file.array(ArrayView::new(&[1], &[7]))).unwrap()).unwrap();
    let header = "{'descr': '<i4', 'fortran_order': False, 'shape': (1, ), }";
    assert_eq!(bytes, make_npy_with_header(&format!("{header:117}\n"), &[7, 0, 0, 0]));
}

proptest! {
    #![proptest_config(make_proptest_config())]

    #[test]
    fn fortran_order_of_any_shape_reads_as_row_major(shape in vec(0..5usize, 0..5), wide: bool) {
        let bytes: Vec<u8> = list_fortran_indices(&shape).into_iter().flat_map(i32::to_le_bytes).collect();
        let array = read("a.npy", make_npy("<i4", true, &shape, &bytes), if wide { "--dtype f64" } else { "" }).unwrap();
        prop_assert_eq!(array.shape(), &shape);
        prop_assert!(to_f64_vec(&array).into_iter().eq((0..bytes.len() as i32 / 4).map(f64::from)));
    }

    #[test]
    fn a_corrupt_file_gives_a_bounded_array_or_a_named_error(
        edits in vec((any::<usize>(), prop_oneof![any::<u8>(), b'\''..b'?']), 1..4), len_seed: usize, is_npz: bool,
    ) {
        let (name, flags, bytes) = match is_npz {
            true => ("a.npz", "--key x", TWO_ARRAYS.clone()),
            false => ("a.npy", "", make_npy(">i2", true, &[2, 3], &[1; 12])),
        };
        match read(name, corrupt_bytes(bytes, &edits, len_seed), flags) {
            Ok(array) if is_npz => prop_assert_eq!(to_f64_vec(&array), [1.5, 2.5]),
            Ok(array) => prop_assert!(array.as_host_view().len() <= 13),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}
