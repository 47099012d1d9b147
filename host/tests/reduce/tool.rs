//! The `reduce` tool, run as a user would.

use crate::support::TestDirectory;
use warpfold::io::Npz;

fn make_samples() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.create_file("log.csv", "count,volts\n1,0.5\n2,nan\n6,2.5\n");
    directory.create_file("large.txt", "9223372036854775807\n1\n");
    directory.create_file("offsets.txt", "0\n2\n3\n");
    directory
}

#[test]
fn results_are_printed() {
    let directory = make_samples();
    for (call, expected) in [
        ("log.csv --column count --dtype i32", "9\n"),
        ("log.csv --column volts --op MEAN,var,argmax --skip-nan --ddof 1 --verify", "mean,var,argmax\n1.5,2.0,2\n"),
        ("log.csv --op max", "count,volts\n6.0,nan\n"),
        ("log.csv --axis 0 --op max", "6.0\nnan\n"),
        ("log.csv --axis -1 --skip-nan", "1.5\n2.0\n8.5\n"),
        ("log.csv --column 0 --dtype i64 --offsets offsets.txt --op argmax,sum", "argmax,sum\n1,3\n0,6\n"),
        ("log.csv --column 0 --dtype i64 --offsets 0,0,3", "0\n9\n"),
    ] {
        assert_eq!(directory.run(&format!("reduce {call}")).assert_success().stdout, expected, "{call}");
    }
}

#[test]
fn results_are_written() {
    let directory = make_samples();
    assert_eq!(
        directory
            .run("reduce log.csv --axis 1 --skip-nan --op min,argmin -o both.npz -o both.csv")
            .assert_success()
            .stdout,
        ""
    );
    let mut both = Npz::open(&directory.path("both.npz")).unwrap();
    assert_eq!(both.read("argmin", None).unwrap().values::<i64>(), [1, 0, 1]);
    assert_eq!(directory.read_text("both.csv"), "min,argmin\n0.5,1\n2.0,0\n2.5,1\n");

    directory.run("reduce log.csv --column count --dtype f64 -o sum.npy").assert_success();
    let sum = directory.load("sum.npy");
    assert_eq!((sum.shape(), sum.values::<f64>()), (&[][..], &[9.0][..]));

    directory.run("reduce log.csv --skip-nan -o sums.npy").assert_success();
    let sums = directory.load("sums.npy");
    assert_eq!((sums.shape(), sums.values::<f64>()), (&[2][..], &[9.0, 3.0][..]));
}

#[test]
fn the_built_in_problem_is_verified() {
    assert_eq!(TestDirectory::new().run("reduce --json --op var").json()["verified"], true);
}

#[test]
fn failures_name_their_cause() {
    let directory = make_samples();
    for (call, status, cause) in [
        ("large.txt", 1, "large.txt"),
        ("large.txt", 1, "overflow"),
        ("log.csv --op median", 2, "argmax"),
        ("log.csv --op sum,sum", 2, "twice"),
        ("log.csv --axis 2", 2, "axis 2 is out of range"),
        ("log.csv --op sum,min -o two.npy", 2, "one statistic"),
        ("log.csv --axis 0 --offsets 0,1", 2, "cannot be used with"),
        ("log.csv --offsets 0,1", 1, "--column"),
        ("log.csv --column 0 --offsets 0,4", 1, "at least 4, because that is the last offset"),
        ("log.csv --column 0 --offsets -1,2", 1, "negative"),
        ("log.csv --column 0 --offsets 0,1.5", 1, "1.5"),
        ("log.csv --column 0 --offsets 0,0,3 --op min", 1, "segment 0 is empty"),
    ] {
        directory.run(&format!("reduce {call}")).assert_failure(status, cause);
    }
}
