//! A table with a header holds one series in each numeric column.

use crate::support::TestDirectory;
use serde_json::json;

const LOG: &str = "day,low,site,high\n2024-03-01,1,\"a, b\",10\n2024-03-02,2,c,40\n2024-03-03,6,,70\n";

#[track_caller]
fn assert_prints(input: &str, command: &str, expected: &str) {
    assert_eq!(TestDirectory::new().pipe(input, command).assert_success().stdout, expected, "{command}");
}

#[test]
fn reduce_names_the_result_of_each_column() {
    assert_prints(LOG, "reduce - --op mean --verify", "low,high\n3.0,40.0\n");
    assert_prints(LOG, "reduce - --op mean,argmax", "statistic,low,high\nmean,3.0,40.0\nargmax,2,2\n");
    assert_prints(",v\n0,5\n1,6\n", "reduce -", "v\n11\n");
    assert_prints("v\n5\n6\n", "reduce -", "11\n");
    assert_prints("1 2\n3 4\n", "reduce -", "10\n");
    assert_prints("# p q\n1 2\n3 4\n", "reduce -", "p,q\n4,6\n");
    let summary = TestDirectory::new().pipe(LOG, "reduce - --json").json();
    assert_eq!((&summary["columns"], &summary["result"]), (&json!(["low", "high"]), &json!([9, 120])));
    assert_eq!(summary["label_columns"], json!(["day", "site"]));
}

#[test]
fn filters_keep_the_header_and_align_the_labels() {
    let same = "day,low,site,high\n2024-03-01,4,\"a, b\",60\n2024-03-02,9,c,120\n2024-03-03,14,,180\n";
    assert_prints(LOG, "stencil - --radius 1 --verify", same);
    assert_prints(LOG, "stencil - --radius 1 --axis 0", same);
    assert_prints(LOG, "stencil - --radius 1 --mode valid", "day,low,site,high\n2024-03-02,9,c,120\n");
    assert_prints("k,v\nx,1\ny,2\n", "convolve - --mask 1,1,1 --mode full", "k,v\nNA,1\nx,3\ny,3\nNA,2\n");
    assert_prints("p,q\n1,10\n2,20\n", "convolve - --mask 1,1", "p,q\n1,10\n3,30\n");
    assert_prints("p,q\n1,10\n2,20\n", "stencil - --width 2 --axis 1 --mode valid", "11\n22\n");
    assert_prints(LOG, "stencil - --radius 1 --column low", "4\n9\n14\n");
}

#[test]
fn an_invalid_cell_does_not_turn_a_numeric_column_into_labels() {
    let input = format!("t,v\n{}1,2\n", "0,off\n".repeat(1500));
    TestDirectory::new().pipe(&input, "stencil - --radius 1").assert_failure(1, "--missing \"off\"");
}

#[test]
fn the_summary_counts_missing_values_and_skipped_lines() {
    let input = "Run 4\n\nt,v\ns,mV\n0,1.5\n# paused\n1,\n\n2,NA\n3,2\nTotal,3.5\n";
    let command = "reduce - --column v --skip-nan --skip-footer 1";
    let summary = TestDirectory::new().pipe(input, &format!("{command} --json")).json();
    assert_eq!(
        [&summary["result"], &summary["missing_values"], &summary["skipped_lines"]],
        [&json!(3.5), &json!(2), &json!(6)]
    );
    let stderr = TestDirectory::new().pipe(input, command).assert_success().stderr;
    assert!(stderr.contains("missing values: 2\n") && stderr.contains("skipped lines:  6\n"), "{stderr}");
}

#[test]
fn names_and_labels_are_not_written_as_formulas() {
    let input = "k,=A1\n@SUM(B1),1\n+x,2\n\"-2+3\",3\n\"a;=b \"\"c\"\"\",4\n";
    assert_prints(input, "convolve - --mask -1", "k,'=A1\n'@SUM(B1),-1\n'+x,-2\n'-2+3,-3\n\"a;=b \"\"c\"\"\",-4\n");
    assert_prints(input, "reduce -", "'=A1\n10\n");
}

#[test]
fn written_tables_read_back_unchanged() {
    let directory = TestDirectory::new();
    for (input, command) in [
        ("1 5\n2 5\n3 7\n", "convolve - --mask 1"),
        ("0 1 2\n3 4 5\n", "convolve - --mask 1"),
        ("0\n1\n2\n", "convolve - --mask 0.5"),
        ("0,1\n0.5,2\n1.5,3\n", "convolve - --mask 1 --header yes"),
        (",0,1\n0,7,8\n1,9,NA\n", "convolve - --mask 1 --header yes"),
        ("k,Time (s),1st\n\"#1\",1,2\nNew York,3,4\n,5,6\nx,7,8\n", "convolve - --mask 1,1,1 --mode full --header yes"),
        (LOG, "stencil - --radius 1"),
    ] {
        directory.pipe(input, &format!("{command} -o a.npy -o a.csv -o a.tsv -o a.txt")).assert_success();
        for name in ["a.csv", "a.tsv", "a.txt"] {
            directory.run(&format!("stencil {name} --radius 0 -o b.npy")).assert_success();
            assert_eq!(directory.read_bytes("b.npy"), directory.read_bytes("a.npy"), "{}", directory.read_text(name));
        }
    }
    directory.pipe(LOG, "reduce - --op sum,max -o statistics.csv").assert_success();
    assert_eq!(directory.load("statistics.csv").values::<i64>(), [9, 120, 6, 70]);
}
