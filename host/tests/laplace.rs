//! The `laplace` tool, as a user runs it.

mod support;

use serde_json::Value;
use std::fs;
use support::{Run, TestDirectory, assert_same_bits, make_random_values};
use warpfold::jacobi::reference::run_sweeps;

const ROD: &str = "[grid]\nnodes = [11, 5]\nsize = [1.0, 0.4]\n[walls]\nleft = { temperature = 10 }\n";

/// The plate's walls, but for the left one.
const THREE_WALLS: &str = "[walls]\nright.temperature = 0\nbottom.temperature = 0\ntop.temperature = 0\n";

fn run(directory: &TestDirectory, arguments: &str) -> Run {
    directory.run(&format!("laplace {arguments} --json"))
}

fn solve(directory: &TestDirectory, problem: &str, arguments: &str) -> Run {
    directory.create_file("p.toml", problem);
    run(directory, &format!("p.toml {arguments}"))
}

const CHIP: &str = include_str!("../examples/problems/chip.toml");
const BRIDGE: &str = include_str!("../examples/problems/bridge.toml");
const ISO_10211_CASE_2: &str = include_str!("../examples/problems/iso10211-case2.toml");

#[track_caller]
fn assert_within(actual: &Value, expected: f64, tolerance: f64) {
    assert!((actual.as_f64().unwrap() - expected).abs() <= tolerance, "{actual}, expected {expected} ± {tolerance}");
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert_within(actual, expected, 1e-4);
}

#[test]
fn with_no_input_it_solves_and_checks_the_plate() {
    let directory = TestDirectory::new();
    let summary = run(&directory, "-o T.npy -o T.csv -o T.png -o T.vti").json();
    assert_eq!((&summary["verified"], &summary["dtype"]), (&true.into(), &"f64".into()));
    let field = directory.load("T.npy");
    assert_eq!(field.shape(), [256, 256]);
    assert_eq!(field.values::<f64>()[..2], [1.0, 0.0]);
    assert_same_bits(directory.load("T.csv").values::<f64>(), field.values(), "as text");
    assert!(directory.read_bytes("T.png").starts_with(b"\x89PNG"));
    assert!(directory.read_bytes("T.vti").starts_with(b"<?xml"));
}

#[test]
fn sweeps_of_the_plate_say_that_it_has_not_converged() {
    let summary = run(&TestDirectory::new(), "--sweeps 1000").json();
    assert_eq!((&summary["verified"], &summary["dtype"]), (&true.into(), &"f32".into()));
    assert_near(&summary["smoothest_error_left"], 0.9269);
    assert_near(&summary["next_change"], 2.4e-4);
}

#[test]
fn sweeps_of_a_users_field_match_the_reference() {
    let (directory, start) = (TestDirectory::new(), make_random_values::<f64>(37 * 23, -5.0, 5.0, 1));
    directory.save("start.npy", &[23, 37], &start);
    run(&directory, "--initial start.npy --sweeps 33 --verify -o wide.npy").json();
    assert_same_bits(directory.load("wide.npy").values(), &run_sweeps(&start, 37, 33), "f64");
    run(&directory, "--initial start.npy --sweeps 33 --dtype f32 -o narrow.npy").json();
    assert_eq!(run(&directory, "--initial narrow.npy --sweeps 1").json()["dtype"], "f32");
    let rounded: Vec<_> = start.iter().map(|&value| value as f32).collect();
    assert_same_bits(directory.load("narrow.npy").values(), &run_sweeps(&rounded, 37, 33), "f32");
}

#[test]
fn skipped_lines_of_an_initial_field_are_counted() {
    let directory = TestDirectory::new();
    directory.create_file("start.csv", "# after 1 s\n1.0,2.0,3.0\n# interior\n1.0,0.0,3.0\n1.0,2.0,3.0\n");
    for flags in ["", "--sweeps 1"] {
        assert_eq!(run(&directory, &format!("--initial start.csv {flags}")).json()["skipped_lines"], 2);
    }
}

#[test]
fn an_initial_fields_boundary_gives_the_walls() {
    let directory = TestDirectory::new();
    let plane: Vec<_> = (0..7 * 9).map(|node| f64::from(node % 9 + 10 * (node / 9))).collect();
    let mut start = plane.clone();
    start[3 * 9 + 4] = 1e3;
    directory.save("start.csv", &[7, 9], &start);
    run(&directory, "--initial start.csv --verify -o T.npy").json();
    assert!(
        directory
            .load("T.npy")
            .values::<f64>()
            .iter()
            .zip(plane)
            .all(|(actual, expected)| (actual - expected).abs() < 1e-4)
    );
}

#[test]
fn a_problem_file_gives_temperatures_and_heat_of_the_exact_solution() {
    // 50 enters each unit of the right wall's 0.4, and takes 50 / 2 degrees to cross the rod.
    let summary =
        solve(&TestDirectory::new(), &format!("conductivity = 2\n{ROD}right = {{ flux = 50 }}"), "--verify").json();
    assert_near(&summary["max"], 35.0);
    assert_near(&summary["heat"]["left"], -20.0);
    assert_near(&summary["heat"]["right"], 20.0);
}

#[test]
fn alternative_spellings_in_a_file_give_the_same_result() {
    let (directory, region) =
        (TestDirectory::new(), "circle = { centre = [0.8, 0.2], radius = 0.1 }\ntemperature = 30.0\n");
    let clean = solve(&directory, &format!("{ROD}[[region]]\n{region}"), "").json();
    let typed =
        format!("{ROD}top = \"insulated\"\n[Region]\n{}", region.replace("centre", "Center").replace("30.0", "\"30\""));
    let typed = format!("\u{feff}{}", typed.replace("walls", "WALLS").replace('\n', "\r\n"));
    assert_eq!(solve(&directory, &typed, "").json()["heat"], clean["heat"]);
    assert!(clean["heat"]["regions"][0].as_f64().unwrap() > 0.0);
}

#[test]
fn arrays_and_masks_are_found_beside_the_problem_file() {
    let directory = TestDirectory::new();
    fs::create_dir(directory.path("case")).unwrap();
    directory.save("case/k.npy", &[5, 11], &[4.0; 55]);
    directory.save("case/top.csv", &[11], &[0.0; 11]);
    directory.save("case/end.npy", &[5, 11], &(0..55).map(|node| i32::from(node % 11 == 10)).collect::<Vec<_>>());
    let rest = "top = { flux = \"top.csv\" }\n[[region]]\nmask = \"end.npy\"\ntemperature = 20";
    directory.create_file("case/p.toml", format!("conductivity = \"k.npy\"\n{ROD}{rest}"));
    assert_near(&run(&directory, "case/p.toml").json()["heat"]["regions"][0], 4.0 * 10.0 * 0.4);
}

#[test]
fn an_error_in_a_problem_file_names_its_line_and_key() {
    let directory = TestDirectory::new();
    directory.save("k.npy", &[11, 5], &[1.0; 55]);
    for (before, after, cause) in [
        ("conductivity = -1\n", "", "p.toml: line 1: `conductivity` must be positive"),
        ("\nsource = nan\n", "", "line 2: `source` must be finite"),
        ("conductivity = \"k.npy\"\n", "", "line 1: `conductivity` has shape [11, 5]"),
        ("source = \"q.npy\"\n", "", "line 1: `source`: q.npy"),
        ("conductivty = 1\n", "", "line 1: `conductivty` is not a key"),
        ("source = true\n", "", "line 1: `source` must be a number or a file's name, but is true"),
        ("source = 1,5\n", "", "line 1"),
        ("", "top = { h = 5 }", "line 6: `top` takes just one of"),
        ("", "top = 5", "line 6: `top` must be a table of"),
        ("", "top = { h = -5, ambient = 0 }", "line 6: `h` of the top wall must not be negative"),
        ("", "Left = { flux = 1 }", "is given twice"),
        ("", "[[region]]\nsource = 1", "line 6: `region` takes just one of"),
        ("", "[[region]]\nrectangle = [0, 1]", "line 7: `rectangle` must be [x0, y0, x1, y1]"),
        ("", "[[region]]\ncircle = { radius = 1 }", "line 7: `circle` needs `centre`"),
        ("", "[[region]]\nrectangle = [0, 0, 1, 1]\nconductivity = 0", "line 8: `conductivity` of region 1"),
    ] {
        solve(&directory, &format!("{before}{ROD}{after}"), "").assert_failure(1, cause);
    }
    solve(&directory, "", "").assert_failure(1, "needs `[grid]`");
    solve(&directory, "[grid]\nnodes = [10.5, 3]", "").assert_failure(1, "line 2: `nodes` must be two whole numbers");
}

#[test]
fn flux_on_every_wall_must_balance() {
    let (directory, grid) = (TestDirectory::new(), "[grid]\nnodes = [9, 9]\n[walls]\nleft = { flux = 3 }\n");
    solve(&directory, grid, "").assert_failure(1, "imbalance of 3.0");
    let summary = solve(&directory, &format!("{grid}right = {{ flux = -3 }}"), "--verify").json();
    assert_eq!(summary["zero_mean"], true);
    assert_near(&summary["max"], 1.5);
}

#[test]
fn a_problem_of_zeros_takes_no_iterations() {
    let summary = solve(&TestDirectory::new(), &ROD.replace("= 10", "= 0"), "--verify").json();
    assert_eq!((&summary["iterations"], &summary["residual"]), (&0.into(), &0.0.into()));
}

#[test]
fn correct_solutions_pass_verification() {
    let directory = TestDirectory::new();
    // Corners in the other order, and an outline that misses a column of nodes only by rounding.
    for corners in ["0.6, 0.3, 0.3, 0.1", "0.300000001, 0.1, 0.6, 0.3"] {
        let problem = format!("source = 1\n{ROD}[[region]]\nrectangle = [{corners}]\nconductivity = 50");
        assert_eq!(solve(&directory, &problem, "--verify").json()["verified"], true);
    }
    assert_eq!(run(&directory, "--size 2x2 --verify").json()["verified"], true);
}

#[test]
fn sweeps_reject_a_problem_file_with_bad_values() {
    let directory = TestDirectory::new();
    let sweep = |grid: &str, left: &str, dtype: &str| {
        let problem = format!("[grid]\nnodes = [5, 5]\n{grid}\n{THREE_WALLS}left.temperature = {left}");
        solve(&directory, &problem, &format!("--sweeps 3 --dtype {dtype}"))
    };
    sweep("", "nan", "f32").assert_failure(1, "line 8: `temperature` of the left wall must be finite");
    sweep("", "[1, 2]", "f32").assert_failure(1, "line 8: `temperature` of the left wall has shape [2]");
    sweep("size = [0, 0]", "1", "f32").assert_failure(1, "line 3: `size` must be positive");
    sweep("", "1e300", "f32").assert_failure(1, "would overflow f32");
    assert_eq!(sweep("", "1e300", "f64").json()["max"], 1e300);
}

#[test]
fn temperatures_that_f32_cannot_represent_are_rejected() {
    for temperature in ["1e60", "1e-60"] {
        solve(&TestDirectory::new(), &ROD.replace("10 }", &format!("{temperature} }}")), "--dtype f32")
            .assert_failure(1, "Choose units");
    }
}

#[test]
fn an_unconverged_solve_fails_and_keeps_the_old_output() {
    let directory = TestDirectory::new();
    directory.create_file("T.csv", "old");
    run(&directory, "--size 65 --dtype f32 --tol 1e-12 -o T.csv").assert_failure(1, "stalled");
    run(&directory, "--size 65 --max-iterations 1 -o T.csv").assert_failure(1, "limit of 1 iterations");
    assert_eq!(directory.read_bytes("T.csv"), b"old");
}

#[test]
fn invalid_arguments_are_rejected() {
    let directory = TestDirectory::new();
    directory.save("start.npy", &[4, 5], &[0.0; 20]);
    directory.save("line.npy", &[20], &[0.0; 20]);
    solve(&directory, ROD, "--sweeps 5").assert_failure(2, "no temperature on its right wall");
    run(&directory, "--sweeps 5 --tol 1e-3").assert_failure(2, "cannot be used with");
    run(&directory, "--tol -1").assert_failure(2, "positive number");
    run(&directory, "--dtype i32").assert_failure(2, "f32 or f64");
    run(&directory, "--sweeps 1 --size 2x9").assert_failure(1, "at least 3x3");
    run(&directory, "--sweeps 1 --size 9000000x9000000").assert_failure(1, "out of memory");
    run(&directory, "--initial start.npy --size 4x5").assert_failure(1, "start.npy: its shape is [4, 5]");
    run(&directory, "--initial line.npy").assert_failure(1, "line.npy: a field has several rows");
    run(&directory, "start.npy").assert_failure(1, "after --initial");
}

#[test]
fn the_example_problems_solve_and_balance() {
    for problem in [include_str!("../examples/problems/plate.toml"), CHIP, BRIDGE] {
        let heat = &solve(&TestDirectory::new(), problem, "").json()["heat"];
        assert_within(&heat["imbalance"], 0.0, 1e-6 * heat["bottom"].as_f64().unwrap().abs());
    }
}

#[test]
fn the_examples_have_the_same_answers_on_grids_that_miss_their_edges() {
    let directory = TestDirectory::new();
    for size in ["", "--size 333x150", "--size 128x77"] {
        let chip = solve(&directory, CHIP, size).json();
        assert_within(&chip["heat"]["source"], 3600.0, 1e-8);
        assert_within(&chip["max"], 60.24, 0.1);
        assert_within(&chip["region_areas"][3], 4e-7, 1e-19);
    }
    for size in ["", "--size 300x100", "--size 1000x400"] {
        assert_within(&solve(&directory, BRIDGE, size).json()["heat"]["bottom"], 10.19, 0.05);
    }
}

/// The standard allows 0.1 W/m and 0.1 K. Its points are in mm, and the nodes are 0.5 mm apart.
fn check_iso_10211_case_2(run_tool: fn(&TestDirectory, &str) -> Run) {
    let directory = TestDirectory::new();
    directory.create_file("p.toml", ISO_10211_CASE_2);
    assert_within(&run_tool(&directory, "laplace p.toml --verify --json -o T.npy").json()["heat"]["bottom"], 9.5, 0.1);
    let field = directory.load("T.npy");
    for (x, y, expected) in [
        (0.0, 47.5, 7.1),
        (500.0, 47.5, 0.8),
        (0.0, 41.5, 7.9),
        (15.0, 41.5, 6.3),
        (500.0, 41.5, 0.8),
        (0.0, 36.5, 16.4),
        (15.0, 36.5, 16.3),
        (0.0, 0.0, 16.8),
        (500.0, 0.0, 18.3),
    ] {
        assert_within(&field.values::<f64>()[(2.0 * y) as usize * 1001 + (2.0 * x) as usize].into(), expected, 0.1);
    }
}

#[test]
fn iso_10211_case_2_passes_on_the_cpu() {
    check_iso_10211_case_2(TestDirectory::run);
}

#[test]
#[ignore = "needs a GPU"]
fn iso_10211_case_2_passes_on_the_gpu() {
    check_iso_10211_case_2(TestDirectory::run_on_gpu);
}

#[test]
fn sweeps_of_a_problem_file_keep_a_small_range_on_a_large_offset() {
    let problem = format!("[grid]\nnodes = [17, 17]\n{}left.temperature = 300.001", THREE_WALLS.replace('0', "300"));
    let summary = solve(&TestDirectory::new(), &problem, "--sweeps 5000").json();
    assert_eq!((&summary["dtype"], &summary["max"]), (&"f64".into(), &300.001.into()));
    assert_within(&summary["min"], 300.0, 1e-10);
}

#[test]
fn no_output_replaces_an_input_but_the_initial_field() {
    let directory = TestDirectory::new();
    for name in ["k.npy", "mask.csv", "start.npy"] {
        directory.save(name, &[5, 11], &[4.0; 55]);
    }
    directory.save("top.txt", &[11], &[0.0; 11]);
    let problem =
        format!("conductivity = 'k.npy'\n{ROD}top.flux = 'top.txt'\n[[region]]\nmask = 'mask.csv'\nsource = 1");
    fs::hard_link(directory.create_file("p.toml", &problem), directory.path("link.txt")).unwrap();
    fs::hard_link(directory.path("start.npy"), directory.path("start.png")).unwrap();
    for (name, cause) in [
        ("k.npy", "`conductivity`"),
        ("mask.csv", "`mask`"),
        ("top.txt", "`flux`"),
        ("link.txt", "the problem file"),
        ("start.png", "the initial field"),
    ] {
        let expected = directory.read_bytes(name);
        run(&directory, &format!("p.toml --initial start.npy -o ./{name}")).assert_failure(2, cause);
        assert_eq!(directory.read_bytes(name), expected);
    }
    run(&directory, "p.toml --initial start.npy -o start.npy").json();
    assert_eq!(directory.load("start.npy").values::<f64>()[0], 10.0);
}

#[test]
fn the_plot_outlines_the_visible_part_of_each_material() {
    let count_outline_pixels = |regions: &[&str]| {
        let directory = TestDirectory::new();
        let regions: String = regions.iter().map(|region| format!("[[region]]\nrectangle = {region}\n")).collect();
        solve(&directory, &format!("{ROD}{regions}"), "-o T.png").json();
        let mut reader = png::Decoder::new(std::io::Cursor::new(directory.read_bytes("T.png"))).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        pixels.chunks(3).filter(|pixel| pixel[2].saturating_sub(pixel[0]) > 150).count()
    };
    let (thin, block) = ("[0.3, 0.2, 0.6, 0.200001]\nconductivity = 9", "[0.2, 0.1, 0.7, 0.3]\nconductivity = 3");
    assert_eq!(count_outline_pixels(&[]), 0);
    assert!(count_outline_pixels(&[thin]) >= 270);
    assert!(count_outline_pixels(&[block]) >= 1260);
    assert_eq!(count_outline_pixels(&[thin, block]), count_outline_pixels(&[block]));
}
