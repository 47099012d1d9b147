//! The heat solver, against a direct solver, series and manufactured solutions.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod accuracy;
mod flows;
mod geometry;
mod hard;
mod reference;
mod stopping;
mod usage;
mod validation;

use warpfold::{
    Device,
    heat::{Problem, Region, Shape, Wall},
};

/// The emulator is hundreds of times slower than a GPU, so it gets fewer and smaller cases.
fn is_emulated(device: &Device) -> bool {
    device.name() == "emulator"
}

fn make_fixed_wall(temperature: f64) -> Wall {
    Wall::Temperature(temperature.into())
}

fn make_convective_wall(h: f64, ambient: f64) -> Wall {
    Wall::Convection { h, ambient: ambient.into() }
}

fn make_disc(centre: [f64; 2], radius: f64) -> Region {
    Region::new(Shape::Circle { centre, radius })
}

/// The plate with 10 × 10 discs of conductivity 1e6, one of them fixed at 0.5.
fn make_disc_lattice(side: usize) -> Problem {
    let centre = |k: u32| [0.05 + 0.1 * f64::from(k % 10), 0.05 + 0.1 * f64::from(k / 10)];
    let region =
        |k| Region { conductivity: Some(1e6), temperature: (k == 44).then_some(0.5), ..make_disc(centre(k), 0.03) };
    Problem { regions: (0..100).map(region).collect(), ..Problem::plate([side, side]) }
}

/// The same problem with a block of another conductivity, which takes it to the other method.
fn with_inclusion(mut problem: Problem, conductivity: f64) -> Problem {
    let [width, height] = problem.extent();
    let shape = Shape::Rectangle([0.3 * width, 0.0, 0.7 * width, 0.6 * height]);
    problem.regions.push(Region { conductivity: Some(conductivity), ..Region::new(shape) });
    problem
}

fn compute_max_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
