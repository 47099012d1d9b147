//! Every layout matches the reference, with the same bits for any mapping to threads.

use crate::{
    assert_same_statistics, check_reduction, run_twice,
    support::{assert_same_bits, make_random_values, make_rng},
};
use rand::RngExt;
use warpfold::{
    Device,
    reduce::{self, Algorithm, Layout, Plan, Request, Stat, Value},
};

on_every_device!(
    rows_of_every_length_match,
    every_axis_matches,
    row_padding_is_never_read,
    ragged_segments_match,
    every_dtype_and_request_matches,
    a_row_has_the_same_bits_in_any_batch_or_layout,
    random_shapes_match,
);

fn request_all() -> Request {
    Request::new(&Stat::ALL)
}

/// Returns random values, whose rounded sum depends on the summation order.
fn make_values(len: usize) -> Vec<f64> {
    make_random_values(len, -1.0, 2.0, len as u64)
}

fn check_axis(device: &Device, shape: &[usize], axis: isize, request: Request) {
    check_reduction(device, &make_values(shape.iter().product()), &Layout::axis(shape, axis).unwrap(), request);
}

fn make_offsets(first: usize, lens: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends = lens.into_iter().scan(first, |end, len| {
        *end += len;
        Some(*end)
    });
    [first].into_iter().chain(ends).collect()
}

fn rows_of_every_length_match(device: &Device) {
    for len in [1, 2, 3, 8, 13, 16, 17, 31, 32, 33, 64, 65, 128, 129, 257, 512, 513, 1000, 1024, 1025, 2047, 2049, 8193]
    {
        check_axis(device, &[1 + 3000 / len, len], 1, request_all());
    }
    // For these, a block reduces several groups of batches.
    check_axis(device, &[803, 600], 1, Request::new(&[Stat::Var, Stat::ArgMin]));
    check_axis(device, &[1601, 40, 14], 1, Request::new(&[Stat::Max]));
    for shape in [[2, 70_001], [300, 1030], [70_000, 2]] {
        check_axis(device, &shape, -1, Request::new(&[Stat::Sum]));
    }
}

fn every_axis_matches(device: &Device) {
    for shape in [[2, 3, 5], [3, 16, 70], [2, 17, 300], [4, 100, 7], [1, 2, 1500], [2, 1100, 33], [9000, 1, 3]] {
        (0..3).for_each(|axis| check_axis(device, &shape, axis, request_all()));
    }
    // For these, the grid reduction has several levels.
    for shape in [[20_000, 20], [40_000, 2], [2100, 300], [140, 1100], [9000, 65]] {
        check_axis(device, &shape, 0, Request::new(&[Stat::Sum]));
        check_axis(device, &shape, 0, Request::new(&[Stat::Var]));
    }
}

fn row_padding_is_never_read(device: &Device) {
    for (rows, len, stride) in [(300, 1, 2), (200, 13, 16), (40, 100, 101), (5, 700, 1024), (2, 9000, 9001)] {
        let mut values = make_values(rows * stride);
        values.chunks_mut(stride).for_each(|row| row[len..].fill(f64::NAN));
        let layout = Layout::rows(rows, len, stride).unwrap();
        check_reduction(device, &values, &layout, request_all());
        check_reduction(device, &values[..values.len() - (stride - len)], &layout, Request::new(&[Stat::Sum]));
    }
}

fn ragged_segments_match(device: &Device) {
    let mut rng = make_rng(1);
    for (count, max_len) in [(3000, 3.0), (600, 40.0), (200, 1100.0), (40, 30_000.0f64)] {
        for (min_len, request) in [(0, Request::new(&[Stat::Sum, Stat::Mean, Stat::Var])), (1, request_all())] {
            let lens = (0..count).map(|_| max_len.powf(rng.random()) as usize - 1 + min_len);
            let offsets = make_offsets(5, lens);
            check_reduction(device, &make_values(offsets[count] + 3), &Layout::segments(offsets).unwrap(), request);
        }
    }
    for lens in [vec![0; 2500], vec![1024, 1025, 0, 1024, 1], vec![300_000, 0, 2], vec![]] {
        let offsets = make_offsets(0, lens);
        check_reduction(
            device,
            &make_values(offsets[offsets.len() - 1]),
            &Layout::segments(offsets).unwrap(),
            Request::new(&[Stat::Sum]),
        );
    }
}

fn every_dtype_and_request_matches(device: &Device) {
    fn check_type<T: Value>(device: &Device, magnitude: f64) {
        let values = make_random_values::<T>(12_000, -magnitude, magnitude, 2);
        let layouts =
            [Layout::segments([0, 1, 40, 700, 12_000]), Layout::axis(&[300, 40], 0), Layout::axis(&[120, 100], 1)];
        for layout in layouts.map(Result::unwrap) {
            let all = check_reduction(device, &values, &layout, request_all());
            let check_subset = |stats: &[Stat]| check_reduction(device, &values, &layout, Request::new(stats));
            assert_same_bits(&check_subset(&[Stat::Sum, Stat::Mean]).sum, &all.sum, "a sum alone");
            assert_same_bits(
                &check_subset(&[Stat::Var, Stat::Min, Stat::Max]).var,
                &all.var,
                "a variance without indices",
            );
            assert!(check_subset(&[Stat::Min, Stat::Max, Stat::ArgMin, Stat::ArgMax]).sum.is_empty());
        }
    }
    check_type::<f32>(device, 1e3);
    check_type::<f64>(device, 1e3);
    check_type::<i32>(device, 2e9);
    check_type::<i64>(device, 1e15);
}

fn a_row_has_the_same_bits_in_any_batch_or_layout(device: &Device) {
    let request = Request::new(&[Stat::Sum, Stat::Var]);
    for len in [13, 100, 1000, 2500] {
        let values = make_values(20 * len);
        let run = |values: &[f64], layout: warpfold::Result<Layout>| {
            run_twice(device, values, &layout.unwrap(), request).unwrap()
        };
        let twenty = run(&values, Layout::axis(&[20, len], 1));
        let ten = run(&values[10 * len..], Layout::axis(&[10, len], 1));
        assert_same_bits(&ten.sum, &twenty.sum[10..], "batches of 10 and 20");
        assert_same_bits(&ten.var, &twenty.var[10..], "batches of 10 and 20");

        let transposed: Vec<_> = (0..20 * len).map(|index| values[index % 20 * len + index / 20]).collect();
        assert_same_statistics(&run(&transposed, Layout::axis(&[len, 20], 0)), &twenty, "columns");
        assert_same_statistics(&run(&values, Layout::segments(make_offsets(0, [len; 20]))), &twenty, "segments");
    }
}

fn random_shapes_match(device: &Device) {
    let mut rng = make_rng(3);
    for _ in 0..40 {
        let mut draw_size = |max: f64| max.powf(rng.random()) as usize;
        let len = draw_size(5000.0);
        let inner = draw_size(20_000.0 / len as f64);
        check_axis(device, &[draw_size(20_000.0 / (len * inner) as f64), len, inner], 1, request_all());
    }
}

#[test]
fn the_algorithm_depends_on_the_layout() {
    for (layout, expected) in [
        (Layout::axis(&[1000, 512], 1), Algorithm::WarpTile),
        (Layout::axis(&[1000, 513], 1), Algorithm::BlockTile),
        (Layout::axis(&[16, 1000], 0), Algorithm::WarpTile),
        (Layout::axis(&[17, 1000], 0), Algorithm::BlockTile),
        (Layout::axis(&[9, 64, 8], 1), Algorithm::WarpTile),
        (Layout::axis(&[9, 64, 9], 1), Algorithm::BlockTile),
        (Layout::rows(200, 13, 16), Algorithm::WarpTile),
        (Layout::segments([0, 3, 1027]), Algorithm::WarpTile),
        (Layout::segments([0, 1025, 9000]), Algorithm::BlockTile),
        (Layout::segments([0, 3, 1028]), Algorithm::WarpAndBlockTile),
        (Layout::axis(&[0, 5], 1), Algorithm::NoLaunch),
    ] {
        let layout = layout.unwrap();
        for (device, expected) in [(Device::emulator(), expected), (Device::cpu(), Algorithm::Cpu)] {
            let plan = Plan::<f32>::new(&device.unwrap(), layout.clone(), request_all()).unwrap();
            assert_eq!(plan.algorithm(), expected, "{layout:?}");
        }
    }
}

#[test]
fn the_number_of_multiprocessors_changes_no_bit() {
    for multiprocessors in [1, 132] {
        let device = Device::emulator_with(multiprocessors, 1 << 30);
        for (shape, axis) in [([1, 600_000], 1), ([70, 3000], 1), ([17_000, 31], 0)] {
            check_axis(&device, &shape, axis, Request::new(&[Stat::Sum]));
        }
    }
}

#[test]
fn an_array_larger_than_the_gpu_has_the_same_bits() {
    let (small, cpu) = (Device::emulator_with(4, 150_000), Device::cpu().unwrap());
    let mut values = make_values(60_000);
    values[50_001] = f64::NAN;
    assert!(small.upload(&values).is_err());
    let layouts = [
        Ok(Layout::all(60_000)),
        Layout::axis(&[600, 100], 1),
        Layout::axis(&[2, 10_000, 3], 1),
        Layout::axis(&[3000, 20], 0),
        Layout::axis(&[40, 1500], 0),
        Layout::rows(3, 7, 20_000),
        Layout::segments(make_offsets(9, [3; 900].into_iter().chain([16_385, 5000, 4000, 30_000]))),
    ];
    for layout in layouts.map(Result::unwrap) {
        let [out_of_core, expected] =
            [&small, &cpu].map(|device| reduce::statistics(device, &values, &layout, request_all()).unwrap());
        assert_same_statistics(&out_of_core, &expected, &format!("{:.100}", format!("{layout:?}")));
    }

    // A transfer's partial sum may overflow when the total does not.
    let mut integers = vec![1i64 << 60; 40_000];
    assert!(matches!(reduce::sum(&small, &integers), Err(warpfold::Error::Overflow(_))));
    integers[20_001..].fill(-1 << 60);
    assert_eq!(reduce::sum(&small, &integers).unwrap(), 1 << 61);
}

#[test]
fn scratch_memory_is_under_one_percent_of_the_input() {
    let device = Device::emulator_with(132, 1 << 30);
    for len in (0..=26).flat_map(|power| [1 << power, (1 << power) + 1, 3 << power]) {
        let row_count = (1 << 26) / len + 1;
        for layout in [Layout::axis(&[row_count, len], 1), Layout::axis(&[len, row_count], 0)] {
            let layout = layout.unwrap();
            for request in [Request::new(&[Stat::Sum]), request_all()] {
                let scratch = Plan::<i32>::new(&device, layout.clone(), request).unwrap().scratch_bytes();
                assert!(scratch * 100 < len * row_count * 4, "{scratch} bytes for {layout:?}");
            }
        }
    }
}
