//! The `convolve` and `stencil` tools, run as a user would.

mod support;

use support::TestDirectory;
use warpfold::io::{self, ArrayView, AudioSpec, ReadOptions};

const AUDIO: AudioSpec = AudioSpec { rate: 8000, integer_bits: Some(16), channel_mask: None };

fn make_samples() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.create_file("log.csv", "count,volts\n1,0.5\n2,nan\n3,2.5\n4,1\n5,3\n");
    directory.save("grid.npy", &[2, 3], &[1, 2, 3, 10, 20, 30]);
    directory.save("single.npy", &[2], &[1.0f32, 2.0]);
    directory.save("large.npy", &[2], &[i64::MAX, 2]);
    let stereo = ArrayView::new(&[3, 2], &[100, 30_000, 200, 30_000, 400, -8]);
    directory.write("stereo.wav", |file| file.write_wav(stereo, AUDIO)).unwrap();
    directory.write("half.wav", |file| file.write_wav(ArrayView::new(&[1], &[16_384]), AUDIO)).unwrap();
    directory
}

#[test]
fn results_are_printed() {
    let directory = make_samples();
    for (call, expected) in [
        ("convolve log.csv --column count --dtype i64 --mask 1,10", "1 12 23 34 45"),
        ("convolve log.csv --column volts --mask -1,1 --correlate --mode VALID", "nan nan -1.5 2.0"),
        ("convolve grid.npy --mask 1,1 --axis 0 --mode full", "1,2,3 11,22,33 10,20,30"),
        ("convolve grid.npy --mask 0.5", "0.5,1.0,1.5 5.0,10.0,15.0"),
        ("convolve grid.npy --mask 2.0", "2,4,6 20,40,60"),
        ("convolve grid.npy --mask 0,0,1 --cval -0.5", "-0.5,1.0,2.0 -0.5,10.0,20.0"),
        ("convolve single.npy --mask 0.1", "0.1 0.2"),
        ("convolve single.npy --mask 1,2,3,4 --mode valid", "4.0 7.0 10.0"),
        ("stencil grid.npy --radius 1", "4,6,8 40,60,80"),
        ("stencil grid.npy --width 2 --op mean --mode valid", "1.5,2.5 15.0,25.0"),
        ("stencil grid.npy --width 2 --op min --axis -2 --boundary constant --cval 2", "1,2,2 1,2,3"),
        ("stencil log.csv --column volts --radius 1 --op max --boundary wrap", "nan nan nan 3.0 3.0"),
        ("stencil large.npy --radius 0", "9223372036854775807 2"),
    ] {
        let run = directory.run(&format!("{call} --verify")).assert_success();
        assert_eq!(run.stdout.trim().replace('\n', " "), expected, "{call}");
    }
}

#[test]
fn built_in_problems_are_verified() {
    for (tool, result_count) in [("convolve", 1 << 20), ("stencil", 4_000_000)] {
        let summary = TestDirectory::new().run(&format!("{tool} --json")).json();
        assert_eq!(summary["results_checked"], result_count);
        assert!(summary["gbytes_per_s"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn audio_channels_are_filtered_separately() {
    let directory = make_samples();
    directory.run("convolve stereo.wav --mask half.wav -o quiet.wav -o quiet.png").assert_success();
    let quiet = io::read(&directory.path("quiet.wav"), &ReadOptions::default()).unwrap();
    assert_eq!((quiet.array.values::<i32>(), quiet.audio), (&[50, 15_000, 100, 15_000, 200, -4][..], Some(AUDIO)));
    assert!(directory.read_bytes("quiet.png").starts_with(b"\x89PNG"));

    let run = directory.run("stencil stereo.wav --width 2 --mode valid -o loud.wav").assert_success();
    assert!(run.stderr.contains("unclipped"), "{run:?}");
    assert_eq!(
        directory.load("loud.wav").values::<f32>(),
        [300.0, 60_000.0, 600.0, 29_992.0].map(|sum| sum / 32_768.0)
    );
}

#[test]
fn wav_output_is_filtered_along_time() {
    let directory = make_samples();
    directory.save("frames.npy", &[3, 2], &[0.5f32, 0.0, 0.0, 0.25, 0.0, 0.0]);
    directory.run("convolve frames.npy --mask 1,0.5 --sample-rate 8000 -o echo.wav").assert_success();
    assert_eq!(directory.load("echo.wav").values::<f32>(), [0.5, 0.0, 0.25, 0.25, 0.0, 0.125]);
}

#[test]
fn a_window_longer_than_the_default_axis_needs_an_explicit_axis() {
    let directory = make_samples();
    directory.run("stencil grid.npy --radius 2").assert_failure(1, "--axis");
    directory.run("convolve grid.npy --mask 1,1,1,1").assert_failure(1, "--axis");
    assert_eq!(
        directory.run("stencil grid.npy --radius 2 --op max --axis -1").assert_success().stdout,
        "3,3,3\n30,30,30\n"
    );
}

#[test]
fn a_wav_mask_must_have_the_sample_rate_of_the_signal() {
    let directory = make_samples();
    directory
        .write("fast.wav", |file| file.write_wav(ArrayView::new(&[1], &[16_384]), AudioSpec { rate: 44_100, ..AUDIO }))
        .unwrap();
    directory.run("convolve stereo.wav --mask fast.wav").assert_failure(1, "44100 Hz");
    directory.run("convolve single.npy --mask fast.wav --sample-rate 8000").assert_failure(1, "44100 Hz");
    assert_eq!(directory.run("convolve single.npy --mask fast.wav").assert_success().stdout, "0.5\n1.0\n");
}

#[test]
fn failures_name_their_cause_and_keep_the_output() {
    let directory = make_samples();
    for (call, status, cause) in [
        ("convolve grid.npy", 2, "--mask"),
        ("stencil grid.npy", 2, "--radius"),
        ("stencil grid.npy --radius 1 --width 3", 2, "cannot be used with"),
        ("stencil grid.npy --width 0", 2, "--width"),
        ("stencil grid.npy --radius 1 -o new.wav", 2, "--sample-rate"),
        ("convolve large.npy --mask 2", 1, "overflow"),
        ("stencil large.npy --radius 1", 1, "overflow"),
        ("convolve grid.npy --mask 0.5 --dtype i32", 1, "does not fit"),
        ("convolve grid.npy --mask 1 --axis 2", 1, "axis 2 is out of range"),
        ("convolve absent.npy --mask 1", 1, "absent.npy"),
        ("stencil grid.npy --width 4 --mode valid", 1, "no valid result"),
        ("stencil grid.npy --radius 18446744073709551615", 1, "expected 1..=536870912"),
    ] {
        directory.run(&format!("{call} -o single.npy")).assert_failure(status, cause);
        assert_eq!(directory.load("single.npy").values::<f32>(), [1.0, 2.0]);
    }
}
