//! An output replaces an input only if it is the filtered version of everything in it.

use crate::support::TestDirectory;
use warpfold::io::{ArrayView, Npz};

fn make_samples() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.create_file("log.csv", "day,v\nMon,1\nTue,2\n\nWed,4\n");
    directory.create_file("list.txt", "0\n1\n");
    directory.create_file("title.csv", "Run 4\nv\n1\n2\n");
    directory.create_file("comment.csv", "1\n# paused\n2\n");
    directory.create_file("inline.csv", "1 # cold\n2\n");
    directory.create_file("footer.csv", "1\n2\nend\n");
    directory.create_file("latin1.csv", b"k,v\nK\xf6ln,1\nBonn,2\n");
    directory.save("grid.npy", &[2, 2], &[1, 2, 3, 4]);
    let array = ArrayView::new(&[2], &[1, 2]);
    directory.write("one.npz", |file| file.write_arrays(&[("a", array)])).unwrap();
    directory.write("two.npz", |file| file.write_arrays(&[("a", array), ("b", array)])).unwrap();
    directory
}

#[track_caller]
fn assert_protected(directory: &TestDirectory, command: &str, output: &str) {
    let original = directory.read_bytes(output);
    directory.run(&format!("{command} -o {output}")).assert_failure(2, "would be lost");
    assert_eq!(directory.read_bytes(output), original, "{command}");
}

#[test]
fn an_output_that_would_lose_input_is_rejected() {
    let directory = make_samples();
    for (command, output) in [
        ("reduce log.csv", "log.csv"),
        ("reduce log.csv --offsets list.txt", "list.txt"),
        ("convolve log.csv --mask list.txt", "./list.txt"),
        ("convolve list.txt --mask list.txt", "list.txt"),
        ("stencil two.npz --key a --radius 1", "two.npz"),
        ("stencil log.csv --column v --radius 1", "log.csv"),
        ("stencil log.csv --radius 1 --mode valid", "log.csv"),
        ("stencil grid.npy --column 0 --radius 1", "grid.npy"),
        ("stencil title.csv --radius 1", "title.csv"),
        ("stencil comment.csv --radius 1", "comment.csv"),
        ("stencil inline.csv --radius 1", "inline.csv"),
        ("stencil footer.csv --skip-footer 1 --radius 1", "footer.csv"),
        ("stencil list.txt --skip-rows 1 --radius 1", "list.txt"),
        ("stencil latin1.csv --radius 1", "latin1.csv"),
    ] {
        assert_protected(&directory, command, output);
    }
}

#[cfg(unix)]
#[test]
fn links_to_an_input_are_protected() {
    let directory = make_samples();
    std::fs::hard_link(directory.path("log.csv"), directory.path("hard.csv")).unwrap();
    for name in ["soft.csv", "soft.npy"] {
        std::os::unix::fs::symlink("log.csv", directory.path(name)).unwrap();
    }
    assert_protected(&directory, "reduce log.csv", "hard.csv");
    assert_protected(&directory, "reduce log.csv", "soft.csv");
    assert_protected(&directory, "reduce soft.csv", "log.csv");
    assert_protected(&directory, "stencil log.csv --radius 1", "soft.npy");
}

#[test]
fn a_signal_is_filtered_in_place() {
    let directory = make_samples();
    for name in ["log.csv", "grid.npy", "one.npz"] {
        directory.run(&format!("convolve {name} --mask 2 -o {name}")).assert_success();
    }
    assert_eq!(directory.read_text("log.csv"), "day,v\nMon,2\nTue,4\nWed,8\n");
    assert_eq!(directory.load("grid.npy").values::<i32>(), [2, 4, 6, 8]);
    assert_eq!(Npz::open(&directory.path("one.npz")).unwrap().read("a", None).unwrap().values::<i32>(), [2, 4]);
}
