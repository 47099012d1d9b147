//! Invalid input gets an error that names the field.

use crate::{make_convective_wall, make_disc, make_fixed_wall};
use warpfold::{
    Device,
    heat::{self, Array, Error, Options, Place, Problem, Region, Shape, Side, Solver, Wall},
};

on_every_device!(invalid_arguments_are_rejected, a_grid_beyond_memory_is_rejected_immediately);

#[track_caller]
fn assert_invalid<T: std::fmt::Debug>(outcome: Result<T, Error>, expected: Place, message: &str) {
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Invalid { place, .. } if place == expected), "{error:?}");
    assert!(error.to_string().contains(message), "{error}");
}

#[test]
fn invalid_problems_are_rejected() {
    let (device, valid) = (Device::cpu().unwrap(), Problem::plate([5, 3]));
    let assert_rejected = |place: Place, message: &str, corrupt: &dyn Fn(&mut Problem)| {
        let mut problem = valid.clone();
        corrupt(&mut problem);
        assert_invalid(heat::solve(&device, &problem), place, message);
    };
    let one_at = |value: f64| valid.sample(|x, y| if (x, y) == (0.75, 0.25) { value } else { 1.0 });
    let array = |shape: &[usize], len: usize| Array { shape: shape.to_vec(), values: vec![1.0; len] }.into();
    assert_rejected(Place::Nodes, "is 1 x 3", &|p| p.nodes[0] = 1);
    assert_rejected(Place::Nodes, "from 2 to", &|p| p.nodes = [usize::MAX; 2]);
    assert_rejected(Place::Size, "must be positive, but is 0", &|p| p.size = Some([1.0, 0.0]));
    assert_rejected(Place::Size, "1000:1", &|p| p.size = Some([1.0, 1e4]));
    assert_rejected(Place::Conductivity, "`conductivity` must be positive, but is -1", &|p| {
        p.conductivity = (-1.0).into()
    });
    assert_rejected(Place::Conductivity, "is 0 at row 1, column 3", &|p| p.conductivity = one_at(0.0).into());
    assert_rejected(Place::Conductivity, "from 1e0 to 1e13", &|p| p.conductivity = one_at(1e13).into());
    assert_rejected(Place::Conductivity, "has shape [5, 3], but must have [3, 5]", &|p| {
        p.conductivity = array(&[5, 3], 15)
    });
    assert_rejected(Place::Source, "has 14 values", &|p| p.source = array(&[3, 5], 14));
    assert_rejected(Place::Source, "must be finite, but is NaN at row 1", &|p| p.source = one_at(f64::NAN).into());
    assert_rejected(Place::Wall(Side::Top, "temperature"), "top wall must be finite", &|p| {
        p.walls.top = make_fixed_wall(f64::INFINITY)
    });
    assert_rejected(Place::Wall(Side::Left, "flux"), "must have [3]", &|p| {
        p.walls.left = Wall::Flux(vec![0.0; 5].into())
    });
    assert_rejected(Place::Wall(Side::Right, "h"), "must not be negative", &|p| {
        p.walls.right = make_convective_wall(-1.0, 0.0)
    });
    assert_rejected(Place::Wall(Side::Right, "ambient"), "NaN", &|p| {
        p.walls.right = make_convective_wall(1.0, f64::NAN)
    });

    let make_fixed_region = |shape: Shape| Region { temperature: Some(1.0), ..Region::new(shape) };
    let regions = [
        (
            "conductivity",
            "of region 2 must be positive",
            Region { conductivity: Some(0.0), ..make_disc([0.5, 0.0], 0.1) },
        ),
        ("conductivity", "past the limit", Region { conductivity: Some(1e-13), ..make_disc([0.5, 0.0], 0.1) }),
        ("circle", "no temperature, conductivity or source", make_disc([0.5, 0.0], 0.1)),
        ("circle", "radius", make_fixed_region(Shape::Circle { centre: [0.5, 0.0], radius: -0.1 })),
        ("circle", "covers no node", make_fixed_region(Shape::Circle { centre: [0.125, 0.125], radius: 0.15 })),
        ("rectangle", "covers no node", make_fixed_region(Shape::Rectangle([10.0, 10.0, 20.0, 20.0]))),
        ("rectangle", "must be finite", make_fixed_region(Shape::Rectangle([0.0, 0.0, f64::NAN, 1.0]))),
        ("mask", "covers no node", make_fixed_region(Shape::Mask(valid.sample(|_, _| false)))),
        ("mask", "has shape [3, 4]", make_fixed_region(Shape::Mask(Problem::new([4, 3]).sample(|_, _| true)))),
    ];
    for (key, message, region) in regions {
        assert_rejected(Place::Region(1, key), message, &|p| {
            p.regions = vec![make_fixed_region(Shape::Rectangle([0.0; 4])), region.clone()]
        });
    }
}

fn invalid_arguments_are_rejected(device: &Device) {
    for mut problem in [Problem::plate([5, 3]), crate::with_inclusion(Problem::plate([5, 3]), 2.0)] {
        let (mut solver, options) = (Solver::new(device, &problem).unwrap(), Options::default());
        let (mut field, mut nans) = (device.zeros(15).unwrap(), device.upload(&[f64::NAN; 15]).unwrap());
        assert_invalid(solver.solve(None, &Options { tolerance: Some(0.0), ..options }), Place::Tolerance, "positive");
        assert_invalid(solver.solve(Some(&[0.0; 14]), &options), Place::Start, "has 14 values");
        assert_invalid(solver.solve(Some(&[f64::NAN; 15]), &options), Place::Start, "NaN at row 0, column 0");
        assert_invalid(solver.run(Some(nans.view()), field.view_mut(), &options), Place::Source, "finite");
        assert_invalid(solver.run_from(None, nans.view_mut(), &options), Place::Start, "finite");
        let short = solver.run(None, field.view_mut().slice(1..).unwrap(), &options).unwrap_err();
        assert_eq!(short.to_string(), "the field has 14 values; expected 15");
        problem.walls.top = make_convective_wall(2.0, 0.0);
        assert_invalid(solver.set_walls(&problem.walls), Place::Wall(Side::Top, "temperature"), "new `Solver`");
        assert!(solver.solve(None, &options).is_ok());

        for temperature in [1e200, 1e-200] {
            problem.walls.left = make_fixed_wall(temperature);
            assert!(matches!(heat::solve(device, &problem), Err(Error::OutOfRange)));
        }
    }
}

fn a_grid_beyond_memory_is_rejected_immediately(device: &Device) {
    let error = heat::solve(device, &Problem::plate([1 << 30, 1 << 30])).unwrap_err();
    assert!(error.to_string().contains("out of memory"), "{error}");
}
