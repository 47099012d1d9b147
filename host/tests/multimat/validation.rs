//! Each kind of invalid mesh is rejected with an error that names the cell.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use warpfold::{
    Device, Error, Result,
    multimat::{Grid, Lists, Mesh, Record, evaluate, verify},
};

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(result: Result<T>, prefix: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.starts_with(prefix), "{message}");
}

/// Builds a column of two cells: the first is pure, and the second holds the (material, fraction) pairs `fractions`.
fn build_two_cells(fractions: &[(u16, f64)]) -> Result<Mesh> {
    let mut records: Vec<_> =
        fractions.iter().map(|&(material, fraction)| Record { i: 0, j: 1, material, fraction }).collect();
    records.push(Record { i: 0, j: 0, material: 0, fraction: 1.0 });
    Mesh::from_records(&Grid::unit(1, 2)?, &records)
}

#[test]
fn invalid_fractions_are_rejected() {
    assert_rejected(build_two_cells(&[(0, 0.5), (1, 0.25)]), "cell (0, 1) has fractions that add up to 0.75");
    assert_rejected(build_two_cells(&[(0, 0.5), (1, 0.502)]), "cell (0, 1) has fractions that add up to 1.002");
    assert_rejected(build_two_cells(&[(0, f64::INFINITY)]), "cell (0, 1) has fractions that add up to inf");
    assert_rejected(build_two_cells(&[(0, 1.5), (1, -0.5)]), "cell (0, 1) has the fraction -0.5 for material 1");
    assert_rejected(build_two_cells(&[(0, 1.0), (1, f64::NAN)]), "cell (0, 1) has the fraction NaN");
    assert_rejected(build_two_cells(&[(2, 0.25), (1, 0.5), (2, 0.25)]), "cell (0, 1) has material 2 repeated");
    assert_rejected(build_two_cells(&[(0, 0.0)]), "cell (0, 1) is empty");
    assert_rejected(build_two_cells(&[]), "cell (0, 1) is missing");
    let outside = [Record { i: 3, j: 0, material: 0, fraction: 1.0 }];
    assert_rejected(Mesh::from_records(&Grid::unit(1, 1).unwrap(), &outside), "cell (3, 0) is out of range");
}

#[test]
fn rounded_and_zero_fractions_are_accepted() {
    assert_eq!(build_two_cells(&[(0, 0.333), (1, 0.333), (2, 0.333)]).unwrap().entry_count(), 4);
    assert_eq!(build_two_cells(&[(0, 0.0), (7, 1.0)]).unwrap().materials(), [0, 7]);
}

#[test]
fn invalid_lists_are_rejected() {
    let grid = Grid::unit(2, 1).unwrap();
    let lists = |imaterial, matids| Lists { imaterial, matids, fractions: &[0.5, 0.5] };
    let linked = |imaterial, next| Mesh::from_linked_lists(&grid, lists(imaterial, &[0, 1]), next);
    assert_rejected(linked(&[1, 0], &[1, 0]), "cell (1, 0) has a cycle in its list");
    assert_rejected(linked(&[1, 0], &[2, -1]), "cell (1, 0) has the index 2 in nextfrac");
    assert_rejected(linked(&[1, i32::MIN], &[1, -1]), "cell (1, 0) has the index 2147483648 in imaterial");
    assert_rejected(linked(&[0, -1], &[1, -1]), "cell (1, 0) shares list entry 1 with cell (0, 0)");
    assert_rejected(linked(&[70_000, 0], &[1, -1]), "cell (0, 0) has material 69999, which is out of range");
    assert_rejected(linked(&[1], &[1, -1]), "imaterial has 1 values; expected 2");
    let indexed = |imaterial, matids, index| Mesh::from_indexed_lists(&grid, lists(imaterial, matids), index);
    assert_rejected(indexed(&[1, -1], &[0, 1], &[0, 2]), "cell (1, 0) has the index 1 in imaterial");
    assert_rejected(indexed(&[1, 0], &[0, 1], &[0, 3]), "cell (1, 0) has the index 3 in mmc_index");
    assert_rejected(indexed(&[1, 0], &[0, 1], &[2, 2]), "cell (1, 0) is empty");
    assert_rejected(indexed(&[1, 0], &[0, -1], &[0, 2]), "cell (1, 0) has material -1, which is out of range");
}

#[test]
fn invalid_geometry_is_rejected() {
    let build_grid = |x, y, volume| Grid::new(2, 2, &[0.0, 1.0, 0.0, x], &[0.0, 0.0, 1.0, y], &[1.0, 1.0, 1.0, volume]);
    assert_rejected(build_grid(0.0, 0.0, 1.0), "cell (1, 1) and its neighbour, cell (0, 0), lie at the same point");
    assert_rejected(build_grid(1e-200, 1.0, 1.0), "cell (1, 1) is 1e-200 from its neighbour, cell (0, 1)");
    assert_rejected(build_grid(f64::NAN, 1.0, 1.0), "cell (1, 1) lies at (NaN, 1.0)");
    for volume in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_rejected(build_grid(1.0, 1.0, volume), "cell (1, 1) has the volume");
    }
    assert_rejected(Grid::unit(0, 3), "the column count nx is 0; expected 1..=2147483647");
    assert_rejected(Grid::unit(1 << 40, 1 << 40), "the column count nx is 1099511627776");
    assert_rejected(Grid::unit(1 << 16, 1 << 15), "the row count ny is 32768; expected 1..=32767");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_lists_are_rejected_or_match_the_reference(
        imaterial in vec(-4..6, 4), matids in vec(-1..5, 4), links in vec(-2..5, 4), linked: bool,
    ) {
        let (grid, lists) = (Grid::unit(2, 2).unwrap(), Lists { imaterial: &imaterial, matids: &matids, fractions: &[0.5; 4] });
        let result = if linked { Mesh::from_linked_lists(&grid, lists, &links) } else { Mesh::from_indexed_lists(&grid, lists, &links) };
        match result {
            Err(error) => prop_assert!(matches!(error, Error::Mesh(_))),
            Ok(mesh) => {
                let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
                let mut results = evaluate(&Device::cpu().unwrap(), &mesh, &values, &values, &values).unwrap();
                results.pressure = mesh.pack(&results.pressure).unwrap();
                results.neighbour_density = mesh.pack(&results.neighbour_density).unwrap();
                let packed = mesh.pack(&values).unwrap();
                prop_assert!(verify(&mesh, &values, &packed, &packed, &results).unwrap().is_within_tolerance());
            }
        }
    }
}
