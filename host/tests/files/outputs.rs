//! Output paths, atomic replacement and `.vti` files.

use std::fs;

use warpfold::io::{ArrayView, Format, Grid, Outputs};

use crate::{TestDirectory, assert_error_contains};

#[test]
fn checking_paths_creates_no_file() {
    let directory = TestDirectory::new();
    let check = |name| Outputs::check(&[directory.path(name)], &[Format::Npy, Format::Png]);
    assert_error_contains(check("a.xlsx"), &["a.xlsx", ".npy, .png"]);
    assert_error_contains(check("absent/a.npy"), &["cannot write", "a.npy"]);
    check("a.PNG").unwrap();
    assert_eq!(fs::read_dir(directory.path("")).unwrap().count(), 0);
    fs::create_dir(directory.path("directory.npy")).unwrap();
    assert_error_contains(check("directory.npy"), &["not a regular file"]);
}

#[test]
fn one_failure_leaves_every_output_unchanged() {
    let directory = TestDirectory::new();
    let paths = [directory.create_file("a.csv", "old"), directory.create_file("b.npy", "old")];
    let column = ArrayView::new(&[1], &[1]);
    let outputs = Outputs::check(&paths, &[Format::Text, Format::Npy]).unwrap();
    assert_error_contains(
        outputs.write(|file| file.write_arrays(&[("a", column), ("b", column)])),
        &["b.npy", "2 arrays"],
    );
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["old", "old"]);
    assert_eq!(fs::read_dir(directory.path("")).unwrap().count(), 2);
}

#[test]
#[cfg(unix)]
fn replacing_preserves_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let directory = TestDirectory::new();
    let target = directory.create_file("target.csv", "old");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, directory.path("link.csv")).unwrap();
    assert!(directory.write("link.csv", |file| file.array(ArrayView::new(&[], &[7]))).unwrap().is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "7\n");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    symlink("new.csv", directory.path("latest.csv")).unwrap();
    assert!(directory.write("latest.csv", |file| file.array(ArrayView::new(&[], &[8]))).unwrap().is_symlink());
    assert_eq!(directory.read_text("new.csv"), "8\n");
}

#[test]
#[cfg(unix)]
fn an_input_is_protected_under_every_name() {
    let directory = TestDirectory::new();
    let input = directory.create_file("input.csv", "1");
    fs::hard_link(&input, directory.path("hard.csv")).unwrap();
    std::os::unix::fs::symlink("input.csv", directory.path("soft.csv")).unwrap();
    fs::create_dir(directory.path("child")).unwrap();
    directory.create_file("copy.csv", "1");
    let check = |name| Outputs::check(&[directory.path("new.csv"), directory.path(name)], &[Format::Text]).unwrap();
    let names = ["input.csv", "hard.csv", "soft.csv", "child/../input.csv"];
    for input in names.map(|name| directory.path(name)) {
        for output in names {
            assert_error_contains(check(output).protect_input(&input, "the mask"), &[output, "the mask"]);
            check(output).protect_input_from(&input, "the mask", |format| format != Format::Text).unwrap();
        }
        check("copy.csv").protect_input(&input, "the mask").unwrap();
    }
    check("input.csv").protect_input(&directory.path("absent.csv"), "the mask").unwrap();
}

#[test]
fn vti_has_the_geometry_names_and_values() {
    let arrays = [("a<b", ArrayView::new(&[2, 3], &[1, 2, 3, 4, 5, 6])), ("c", ArrayView::new(&[2, 3], &[0.5f32; 6]))];
    let nodes = r#"WholeExtent="0 2 0 1 0 0" Origin="0.0 0.0 0" Spacing="0.5 4.0 1""#;
    let cells = r#"WholeExtent="0 3 0 2 0 0" Origin="-0.5 -0.5 0" Spacing="1.0 1.0 1""#;
    for (grid, geometry, section) in
        [(Grid::nodes(1.0, 4.0), nodes, "<Point"), (Grid::unit_cells(3, 2), cells, "<Cell")]
    {
        let bytes =
            fs::read(TestDirectory::new().write("a.vti", |file| file.write_vti(grid, &arrays)).unwrap()).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        for part in [geometry, section, r#"type="Int32" Name="a&lt;b""#, r#"Name="c" format="appended" offset="32""#] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        assert!(text.contains("_\x18\0\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0"));
    }
}
