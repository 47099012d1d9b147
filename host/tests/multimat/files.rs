//! End-to-end tests of the `multimat` tool and its file formats.

use crate::support::TestDirectory;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use warpfold::array::DynArray;
use warpfold::io::{self, Npz, TextOptions, mesh::MeshInput};

const HEADER: &str = "i,j,material,volume_fraction,density,temperature";
const RESULTS_HEADER: &str = "i,j,material,average_density,pressure,neighbour_density";

fn make_directory_with_file(name: &str, contents: impl AsRef<[u8]>) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.create_file(name, contents);
    directory
}

fn make_directory_with_npz(arrays: &[(&str, DynArray)]) -> TestDirectory {
    let (directory, views) =
        (TestDirectory::new(), Vec::from_iter(arrays.iter().map(|(key, array)| (*key, array.as_host_view()))));
    directory.write("mesh.npz", |file| file.write_arrays(&views)).unwrap();
    directory
}

/// Returns the shape and the values of an array in `out.npz`.
fn load_result(directory: &TestDirectory, key: &str) -> (Vec<usize>, Vec<f64>) {
    let array = Npz::open(&directory.path("out.npz")).unwrap().read(key, None).unwrap();
    (array.shape().to_vec(), io::convert_to_vec(array).unwrap())
}

fn make_f64_array(shape: &[usize], values: &[f64]) -> DynArray {
    DynArray::new(shape, values.to_vec()).unwrap()
}

fn make_i64_array(shape: &[usize], values: &[i64]) -> DynArray {
    DynArray::new(shape, values.to_vec()).unwrap()
}

// Most tests here use one mesh: two cells in a row, of which the second is a quarter material 0.

#[test]
fn results_follow_the_row_order_of_a_table() {
    let expected =
        format!("{RESULTS_HEADER}\n1,0,1,7.0,32.0,0.0\n0,0,0,2.0,2.0,4.0\n0,0,1,2.0,0.0,0.0\n1,0,0,7.0,16.0,2.0\n");
    let rows = "1,0,1,0.75,8,1\n0,0,0,1,2,1\n0,0,1,0,nan,9\n1,0,0,0.25,4,1\n";
    let spreadsheet = "Run 4\r\n\r\nMaterial;I;J;Volume Fraction;Density (g/cc);Temperature;note\r\n\
                       1;1;0;0,75;8;1;a\r\n0;0;0;1;2;1;b\r\n1;0;0;0;9;9;c\r\n0;1;0;0,25;4;1;d\r\n";
    for (name, text) in
        [("a.csv", format!("{HEADER}\n{rows}")), ("b.dat", rows.replace(',', " ")), ("c.csv", spreadsheet.into())]
    {
        let directory = make_directory_with_file(name, text);
        directory.run(&format!("multimat {name} --constants 1,3 --verify -o out.csv")).assert_success();
        assert_eq!(directory.read_text("out.csv"), expected, "{name}");
    }
}

#[test]
fn geometry_is_read_from_a_table() {
    let directory = make_directory_with_file(
        "a.csv",
        format!("{HEADER},x,volume\n0,0,0,1,2,1,0,4\n1,0,0,0.25,4,1,2,2\n1,0,1,0.75,8,1,2,2\n"),
    );
    assert!(directory.run("multimat a.csv -o out.npz").assert_success().stderr.contains("with y = j"));
    assert_eq!(load_result(&directory, "average_density").1, [0.5, 3.5, 3.5]);
    assert_eq!(load_result(&directory, "neighbour_density").1, [1.0, 0.5, 0.0]);
}

#[test]
fn optional_columns_are_found_under_their_usual_names() {
    // The expected average density, pressure and neighbour density of cell (1, 0).
    for (names, expected) in [
        ("a,b,V", [2.0, 8.0, 2.0]),
        ("a,b,V (cm3)", [2.0, 8.0, 2.0]),
        ("a,b,Vol", [2.0, 8.0, 2.0]),
        ("a,b,Cell volume", [2.0, 8.0, 2.0]),
        ("V,b,volume", [2.0, 8.0, 2.0]),
        ("u,v,V", [2.0, 8.0, 2.0]),
        ("a,u,V", [2.0, 8.0, 2.0]),
        ("a,u,v", [8.0, 8.0, 2.0]),
        ("a,U,V", [8.0, 8.0, 2.0]),
        ("x_center,b,c", [8.0, 8.0, 0.5]),
        ("a,cen_y,c", [8.0, 8.0, 1.0]),
        ("a,b,n", [8.0, 32.0, 2.0]),
    ] {
        let directory =
            make_directory_with_file("a.csv", format!("{HEADER},{names}\n0,0,0,1,2,1,0,0,4\n1,0,0,1,8,1,2,1,4\n"));
        let run = directory.run("multimat a.csv -o out.npz").assert_success();
        assert!(run.stderr.contains("ignoring"), "{run:?}");
        let actual = ["average_density", "pressure", "neighbour_density"].map(|key| load_result(&directory, key).1[1]);
        assert_eq!(actual, expected, "{names}");
    }
    make_directory_with_file("a.csv", format!("{HEADER},n\n0,0,0,1,2,1,3\n1,0,0,1,8,1,4\n"))
        .run("multimat a.csv")
        .assert_failure(1, "line 3: cell (1, 0) has n = 4, but 3 on line 2");
}

#[test]
fn the_summary_counts_skipped_lines_and_names_ignored_columns() {
    let text = format!("Run 4\n\n{HEADER},note,u\n0,0,0,1,2,1,a,0\n# remeshed\n\n1,0,0,1,8,1,b,0\nend of run\n");
    let directory = make_directory_with_file("a.csv", text);
    let summary = directory.run("multimat a.csv --skip-footer 1 --json").json();
    assert_eq!(summary["skipped_lines"], 5);
    assert!(summary["mesh"].as_str().unwrap().ends_with(r#"ignoring "note", "u""#), "{summary}");
    assert!(directory.run("multimat a.csv --skip-footer 1").assert_success().stderr.contains("skipped lines:"));
}

#[test]
fn optional_arrays_are_found_under_their_usual_names() {
    for (key, expected, description) in [("volume", 0.5, "y = j\n"), ("Vol", 0.5, "y = j\n"), ("v", 2.0, "ignoring v")]
    {
        let arrays = [("Vf", 1.0), ("rho", 2.0), ("t", 1.0), (key, 4.0)];
        let directory =
            make_directory_with_npz(&arrays.map(|(key, value)| (key, make_f64_array(&[1, 1, 1], &[value]))));
        let run = directory.run("multimat mesh.npz -o out.npz").assert_success();
        assert!(run.stderr.contains(description), "{run:?}");
        assert_eq!(load_result(&directory, "rho_ave").1, [expected]);
        directory.run("multimat mesh.npz --skip-rows 1").assert_failure(1, "--skip-rows applies only to a table");
    }
}

#[test]
#[cfg(unix)]
fn no_input_is_overwritten() {
    let table = format!("{HEADER}\n0,0,0,1,2,1\n");
    let directory = make_directory_with_file("mesh.csv", &table);
    std::fs::hard_link(directory.path("mesh.csv"), directory.path("hard.csv")).unwrap();
    std::os::unix::fs::symlink("mesh.csv", directory.path("soft.png")).unwrap();
    for output in ["mesh.csv", "./mesh.csv", "hard.csv", "soft.png", directory.path("mesh.csv").to_str().unwrap()] {
        directory.run(&format!("multimat mesh.csv -o {output}")).assert_failure(2, "it is the mesh");
    }
    for stdin_name in ["-", "/dev/stdin"] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_multimat"));
        command.args([stdin_name, "--device", "cpu", "-o"]).arg(directory.path("mesh.csv"));
        let output = command.stdin(std::fs::File::open(directory.path("mesh.csv")).unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
    }
    assert_eq!(directory.read_text("mesh.csv"), table);

    directory.create_file("volfrac.dat", "1\na\n1\n");
    directory.create_file("list.csv", "2\n");
    for flag in ["--constants", "--density", "--temperature"] {
        directory.run(&format!("multimat volfrac.dat {flag} list.csv -o list.csv")).assert_failure(2, flag);
    }
    assert_eq!(directory.read_text("list.csv"), "2\n");
}

#[test]
fn table_errors_name_the_file_and_the_cell() {
    for (rows, cause) in [
        ("0,0,0,0.5,1,1,1", "a.csv: cell (0, 0) has fractions that add up to 0.5"),
        ("1,1,0,1,1,1,1", "a.csv: cell (0, 0) is missing"),
        ("0,0,0,1,1,1,1\n2000000000,2000000000,0,1,1,1,1", "a.csv: cell (1, 0) is missing"),
        ("0,0,0,1,1,1,1\n-1,0,0,1,1,1,1", "a.csv: line 3: cell (-1, 0) has i = -1, which is out of range"),
        ("0,0,0.5,1,1,1,1", "a.csv: line 2: cell (0, 0) has material = 0.5"),
        ("0,0,0,0.5,1,1,1\n0,0,1,0.5,1,1,2", "a.csv: line 3: cell (0, 0) has volume = 2, but 1 on line 2"),
        ("0,0,0,1,1,1,0", "a.csv: cell (0, 0) has the volume 0.0"),
        ("0,0,0,1,inf,1,1", "verification failed: the average density in cell (0, 0) is inf"),
        ("0,0,0,1,1,1,1\nnan,0,0,1,1,1,1", "a.csv: line 3: cell (NaN, 0) has no i"),
        ("0,0,0,1,1,1,1\n1,0,0,1,,1,1", "a.csv: line 3, column \"density\": the empty cell is a missing value"),
        ("0,0,0,1,1,1,1\n1,0,0,1,1,1,NA", "a.csv: line 3, column \"volume\""),
        ("0,0,0,nan,1,1,1", "a.csv: line 2: cell (0, 0) has no volume_fraction"),
        ("0,0,0,1,nan,1,1", "a.csv: line 2: cell (0, 0) has no density"),
        ("0,0,0,1,1,1,1\n1,0,0,1,1,nan,1", "a.csv: line 3: cell (1, 0) has no temperature"),
        ("0,0,0,1,1,1,1\n0,0,1,0,1,1,nan", "a.csv: line 3: cell (0, 0) has no volume"),
    ] {
        let directory = make_directory_with_file("a.csv", format!("{HEADER},volume\n{rows}\n"));
        directory.create_file("out.csv", "kept");
        directory.run("multimat a.csv --verify -o out.csv").assert_failure(1, cause);
        assert_eq!(directory.read_text("out.csv"), "kept");
    }
}

#[test]
fn results_have_the_shape_of_the_matrix() {
    for (shape, size) in [(&[1, 2, 2][..], ""), (&[2, 2], " --size 2x1"), (&[4], " --size 2x1")] {
        let directory = make_directory_with_npz(&[
            ("Vf", make_f64_array(shape, &[1.0, 0.0, 0.25, 0.75])),
            ("rho", make_f64_array(shape, &[2.0, f64::NAN, 4.0, 8.0])),
            ("t", make_f64_array(shape, &[1.0; 4])),
            ("n", make_i64_array(&[2], &[1, 3])),
        ]);
        directory.run(&format!("multimat mesh.npz --verify -o out.npz -o out.csv{size}")).assert_success();
        assert_eq!(load_result(&directory, "rho_ave").1, [2.0, 7.0]);
        assert_eq!(load_result(&directory, "p"), (shape.to_vec(), vec![2.0, 0.0, 16.0, 32.0]));
        assert_eq!(load_result(&directory, "rho_mat_ave").1, [4.0, 0.0, 2.0, 0.0]);
        assert_eq!(
            directory.read_text("out.csv"),
            format!("{RESULTS_HEADER}\n0,0,0,2.0,2.0,4.0\n1,0,0,7.0,16.0,2.0\n1,0,1,7.0,32.0,0.0\n")
        );
        directory.run("multimat mesh.npz --size 3x2").assert_failure(1, "3x2");
    }
}

#[test]
fn results_of_lists_are_lists() {
    let (nextfrac, mmc_index) =
        (("nextfrac", make_i64_array(&[2], &[-1, 0])), ("mmc_index", make_i64_array(&[2], &[0, 2])));
    let both = vec![nextfrac.clone(), mmc_index.clone()];
    for (mixed, mut arrays) in [(-1, vec![nextfrac]), (0, vec![mmc_index]), (-1, both.clone()), (0, both)] {
        arrays.extend([
            ("imaterial", make_i64_array(&[2], &[1, mixed])),
            ("sizex", make_i64_array(&[], &[2])),
            ("sizey", make_i64_array(&[], &[1])),
            ("matids", make_i64_array(&[2], &[1, 0])),
            ("Vf_compact_list", make_f64_array(&[2], &[0.75, 0.25])),
            ("rho_compact", make_f64_array(&[2], &[2.0, -1.0])),
            ("rho_compact_list", make_f64_array(&[2], &[8.0, 4.0])),
            ("t_compact", make_f64_array(&[2], &[1.0; 2])),
            ("t_compact_list", make_f64_array(&[2], &[1.0; 2])),
            ("V", make_f64_array(&[2], &[1.0, 2.0])),
        ]);
        let directory = make_directory_with_npz(&arrays);
        directory.run("multimat mesh.npz --constants 1,3 -o out.npz").assert_success();
        let keys =
            ["rho_ave_compact", "p_compact", "p_compact_list", "rho_mat_ave_compact", "rho_mat_ave_compact_list"];
        assert_eq!(
            keys.map(|key| load_result(&directory, key).1),
            [[2.0, 3.5], [2.0, 0.0], [32.0, 16.0], [4.0, 0.0], [0.0, 2.0]]
        );
    }
}

#[test]
fn every_volfrac_variant_is_read() {
    let expected = format!("{RESULTS_HEADER}\n0,0,0,4.0,4.0,4.0\n1,0,0,7.0,16.0,4.0\n1,0,1,7.0,32.0,0.0\n");
    let utf16: Vec<u8> =
        "\u{feff}2\r\none\r\nother\r\n1 0\r\n.25 .75".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let padded = format!("2\none other{}1.000 0.000 0.250 0.750\n", " ".repeat((1 << 16) - 13));
    let variants = ["2 2\none other\n1 0\n0.25 0.75\n", "2\n2\n1\n1 0 0.25 0.75", "2\n2\n2 1\n1 0 0.25 0.75", &padded];
    for bytes in variants.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let directory = make_directory_with_file("volfrac.dat", bytes);
        let stderr = directory
            .run("multimat volfrac.dat --size 2x1 --constants 1,3 --density 4,8 -o out.csv")
            .assert_success()
            .stderr;
        assert!(stderr.contains("1 for every material, as the file has none"), "{stderr}");
        assert_eq!(directory.read_text("out.csv"), expected);
    }
}

#[test]
fn volfrac_has_x_as_its_slow_index() {
    // Only the second cell of the file has material 1.
    let directory = make_directory_with_file("volfrac.dat", "2\na b\n1 0\n0 1\n1 0\n1 0\n1 0\n1 0\n");
    directory.run("multimat volfrac.dat --size 3x2 -o out.npz").assert_success();
    assert_eq!(load_result(&directory, "i").1, [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]);
    assert_eq!(load_result(&directory, "material").1, [0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn volfrac_errors_name_the_cause() {
    for (text, cause) in [
        ("2\na b\n1 0 0 1", "the cell count, 2, is not a square"),
        ("2\na b\n1 0 0", "3 fractions are not a positive multiple"),
        ("3\na b", "the file ends before the fractions"),
        ("2\na b\n1 0\n0 x", "line 4: \"x\" is not a number"),
        ("1\na\n1 1 0 1", "cell (1, 0) is empty"),
        ("99999999999\na", "the material count is 99999999999"),
    ] {
        make_directory_with_file("volfrac.dat", text).run("multimat volfrac.dat").assert_failure(1, cause);
    }
}

#[test]
fn the_default_mesh_is_generated_and_verified() {
    let directory = TestDirectory::new();
    let summary = directory.run("multimat --size 90x60 --json -o out.png -o out.vti").json();
    assert_eq!((summary["nx"].as_u64(), summary["verified"].as_bool()), (Some(90), Some(true)));
    assert!(directory.read_text("out.png").contains("PNG"));
    let vti = directory.read_text("out.vti");
    assert!(vti.contains(r#"WholeExtent="0 90 0 60 0 0""#) && vti.contains(r#"Name="neighbour_density""#));
}

#[test]
fn usage_errors_exit_with_2() {
    let directory = TestDirectory::new();
    directory.run("multimat --dtype f32").assert_failure(2, "f64 only");
    directory.run("multimat --size 4 --density 2").assert_failure(2, "this mesh has its own");
    directory.run("multimat --size 4 --material 77").assert_failure(2, "no cell contains");
    directory.run("multimat --size 4 -o out.wav").assert_failure(2, "must end in");
    directory.run("multimat a.csv --generate random").assert_failure(2, "cannot be used with");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_volfrac_is_read_or_gives_a_named_error(count in 0..3, tokens in vec("0|1|2|0\\.5|-1|nan|air|\n", 0..9)) {
        let directory = make_directory_with_file("v.dat", format!("{count}\n{}", tokens.join(" ")));
        match MeshInput::read(&directory.path("v.dat"), None, &TextOptions::default()) {
            Ok(input) => prop_assert_eq!(input.mesh.fractions().iter().sum::<f64>(), input.mesh.grid().cell_count() as f64),
            Err(error) => prop_assert!(error.to_string().ends_with("v.dat")),
        }
    }
}
