//! The `multimat` tool. May depend only on the library.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};
use warpfold::{
    Dtype,
    cli::{self, CommonArgs, Progress, Summary, make_usage_error},
    io::{self, TextOptions, mesh::MeshInput},
    memory,
    multimat::{self, Mesh, Pattern, Plan, Results, Sample},
};

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

const DEFAULT_SIZE: [usize; 2] = [3000, 3000];

const AFTER_HELP: &str = "\
The results are the kernels of LANL's multi-material benchmark, not a physical model:
  average density    sum of density * volume_fraction over a cell's materials, divided by the cell's volume
  pressure           n * density * temperature / volume_fraction
  neighbour density  mean of density / distance^2 over the adjacent cells with the same material

Examples:
  multimat                                     time and verify a generated mesh of 3000x3000 cells
  multimat mesh.csv --constants 1,2.5 -o results.csv
  multimat mesh.npz --verify -o results.npz -o results.vti
  multimat volfrac.dat --density 2 --temperature 1.5 -o results.png
  multimat --generate random --size 1000x500

A table has one row per material in each cell, and may add the columns x, y, volume (or V) and n:
  i,j,material,volume_fraction,density,temperature
Outputs are .csv, .npz, .vti and .png.";

/// Computes the average density of each cell of a multi-material mesh, and the pressure and neighbour density of each
/// material in each cell.
#[derive(clap::Parser)]
#[command(name = "multimat", version, after_help = AFTER_HELP)]
struct Args {
    /// A table (- for standard input), an .npz, or a LANL volfrac.dat
    mesh: Option<PathBuf>,
    /// Generate a mesh of 50 materials instead [default with no MESH: nested]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "mesh")]
    generate: Option<PatternName>,
    /// The size of a generated mesh [default: 3000x3000], or of a file that does not specify it
    #[arg(long, value_name = "NXxNY", value_parser = cli::parse_size)]
    size: Option<[usize; 2]>,
    /// The constant n of materials 0, 1, ... [default: from the mesh, or else 1]
    #[arg(long, value_name = "FILE|1.0,2.0", allow_hyphen_values = true)]
    constants: Option<String>,
    /// For a volfrac.dat: one density for all materials, or one for each [default: 1]
    #[arg(long, value_name = "FILE|1.0,2.0", allow_hyphen_values = true)]
    density: Option<String>,
    /// For a volfrac.dat: one temperature for all materials, or one for each [default: 1]
    #[arg(long, value_name = "FILE|1.0,2.0", allow_hyphen_values = true)]
    temperature: Option<String>,
    /// The material that a .png or .vti shows [default: the largest in each cell]
    #[arg(long, value_name = "M")]
    material: Option<u16>,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    text: TextOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PatternName {
    /// Concentric rectangles that mix along their edges
    Nested,
    /// Independent random cells; a fifth are mixed
    Random,
}

fn main() -> ExitCode {
    cli::main(run)
}

fn run(args: Args) -> Result<()> {
    if args.common.dtype.is_some_and(|dtype| dtype != Dtype::F64) {
        return Err(make_usage_error("multimat computes in f64 only; omit --dtype"));
    }
    let outputs = args.common.check_outputs(&MeshInput::OUTPUT_FORMATS)?;
    for (input, role) in [
        (args.mesh.as_deref(), "the mesh"),
        (args.constants.as_deref().map(Path::new), "the --constants file"),
        (args.density.as_deref().map(Path::new), "the --density file"),
        (args.temperature.as_deref().map(Path::new), "the --temperature file"),
    ] {
        input.map_or(Ok(()), |path| outputs.protect_input(path, role))?;
    }
    let constants = args.constants.as_deref().map(|text| read_finite_list("--constants", text)).transpose()?;
    let (device, mut input) = args.common.open_device_while(|| args.load_mesh())?;
    let (state, mesh_constants) = (input.state.take(), input.constants.take());
    let mesh = &input.mesh;
    if let Some(material) = args.material.filter(|material| !mesh.materials().contains(material)) {
        return Err(make_usage_error(format!("--material {material}: no cell contains that material")));
    }
    let mut summary = Summary::new(&device);
    summarize_mesh(&mut summary, &args, &input);
    let constants = constants.or(mesh_constants).unwrap_or_else(|| vec![1.0; mesh.material_count()]);
    let [density, temperature] = match state {
        Some(_) if args.density.is_some() || args.temperature.is_some() => {
            return Err(make_usage_error("--density and --temperature are for a volfrac.dat; this mesh has its own"));
        }
        Some(state) => state,
        None => [
            expand_material_values(&mut summary, mesh, "density", &args.density)?,
            expand_material_values(&mut summary, mesh, "temperature", &args.temperature)?,
        ],
    };

    let start_time = Instant::now();
    let plan = Plan::new(&device, mesh, &constants)?;
    summary
        .add_line("set-up", cli::format_duration(start_time.elapsed()))
        .add_json("setup_seconds", start_time.elapsed().as_secs_f64());
    let mut results = plan.allocate_results()?;
    let times = device.with_uploaded(&density, |density| {
        device.with_uploaded(&temperature, |temperature| {
            device.time_iterations(2, || plan.all(density, temperature, results.view_mut()))
        })
    })?;
    // The first iteration includes device warm-up and page faults in the results.
    let (cell_count, entry_count) = (mesh.grid().cell_count(), mesh.entry_count());
    summary.add_time(times[1], Some(8 * (5 * entry_count + 3 * cell_count + mesh.count_mixed_cells()) as u64));
    drop(plan);
    let results = results.into_host()?;
    summarize_results(&mut summary, &results);

    let is_default_run = args.mesh.is_none() && args.generate.is_none();
    if args.common.verify || is_default_run {
        let deviation = Progress::show_during("verifying", || {
            multimat::verify(mesh, &constants, &density, &temperature, &results)
        })?;
        ensure!(deviation.is_within_tolerance(), "verification failed: {deviation}");
        summary.add_line("verified", format_args!("largest relative error {:.1e}", deviation.error));
        summary.add_json("verified", true).add_json("max_relative_error", deviation.error);
    }
    drop((density, temperature));
    outputs.write(|file| input.write_results(file, &results, args.material))?;
    if args.mesh.is_some() && outputs.is_empty() {
        summary.add_line("results", "not saved; use -o FILE.csv, .npz, .vti or .png");
    }
    summary.print(&args.common)
}

impl Args {
    fn load_mesh(&self) -> Result<MeshInput> {
        if let Some(path) = &self.mesh {
            return Progress::show_while_reading(path, || MeshInput::read(path, self.size.map(Into::into), &self.text));
        }
        let [nx, ny] = self.size.unwrap_or(DEFAULT_SIZE);
        let (pattern, name) = match self.generate {
            Some(PatternName::Random) => (Pattern::Random, "random"),
            Some(PatternName::Nested) | None => (Pattern::Nested, "nested"),
        };
        let mut input = MeshInput::from(Progress::show_during("generating", || Sample::new(pattern, nx, ny))?);
        input.description = format!("{name}, {}", input.description);
        Ok(input)
    }
}

fn read_finite_list(flag: &str, text: &str) -> Result<Vec<f64>> {
    let values: Vec<f64> = io::read_list(text).and_then(io::convert_to_vec).context(flag.to_owned())?;
    ensure!(values.iter().all(|value| value.is_finite()), "{flag} {text}: every value must be finite");
    Ok(values)
}

/// Returns one value per entry, from the per-material values in `--name`, and adds those to the summary.
fn expand_material_values(summary: &mut Summary, mesh: &Mesh, name: &str, flag: &Option<String>) -> Result<Vec<f64>> {
    let values = read_finite_list(&format!("--{name}"), flag.as_deref().unwrap_or("1"))?;
    let (value_count, material_count) = (values.len(), mesh.material_count());
    ensure!(
        value_count == 1 || value_count >= material_count,
        "--{name} has {value_count} values; expected one, or one for each of the {material_count} materials"
    );
    match flag {
        Some(text) => summary.add_line(name, text),
        None => {
            summary.add_line(name, format_args!("1 for every material, as the file has none; set it with --{name}"))
        }
    };
    summary.add_json(name, values.clone());
    Ok(memory::try_from_fn(mesh.entry_count(), &|entry| {
        values[usize::from(mesh.materials()[entry]).min(value_count - 1)]
    })?)
}

fn summarize_mesh(summary: &mut Summary, args: &Args, input: &MeshInput) {
    let (mesh, grid) = (&input.mesh, input.mesh.grid());
    let name = args.mesh.as_ref().map_or_else(String::new, |path| format!("{}, ", path.display()));
    summary.add("mesh", format!("{name}{}", input.description));
    if let Some(count) = input.skipped_line_count {
        summary.add_count("skipped_lines", count);
    }
    summary
        .add_line("size", format_args!("{}x{}", grid.nx(), grid.ny()))
        .add_json("nx", grid.nx())
        .add_json("ny", grid.ny());
    let mut is_present = vec![false; mesh.material_count()];
    mesh.materials().iter().for_each(|&material| is_present[usize::from(material)] = true);
    summary
        .add("materials", is_present.iter().filter(|&&is_present| is_present).count())
        .add("mixed_cells", mesh.count_mixed_cells())
        .add("entries", mesh.entry_count());
}

fn summarize_results(summary: &mut Summary, results: &Results) {
    for (name, values) in [
        ("average_density", &results.average_density),
        ("pressure", &results.pressure),
        ("neighbour_density", &results.neighbour_density),
    ] {
        let identity = || (f64::INFINITY, f64::NEG_INFINITY, 0_usize);
        let partials =
            values.par_iter().map(|&value| if value.is_finite() { (value, value, 0) } else { (f64::NAN, f64::NAN, 1) });
        let (min, max, not_finite) = partials.reduce(identity, |a, b| (a.0.min(b.0), a.1.max(b.1), a.2 + b.2));
        let suffix = if not_finite > 0 { format!(", and {not_finite} not finite") } else { String::new() };
        summary.add_line(&name.replace('_', " "), format_args!("{min:.4e} to {max:.4e}{suffix}"));
        summary.add_json(name, serde_json::json!({ "min": min, "max": max, "not_finite": not_finite }));
    }
}
