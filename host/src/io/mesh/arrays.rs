//! An `.npz` with the full matrix, linked lists or indexed lists, under the array names of the CUDA C++ program.

use super::{GEOMETRY_NAMES, InputLayout, MeshInput, describe_input};
use crate::{
    Element,
    io::{Npz, source},
    memory,
    multimat::{Grid, Lists, Mesh},
};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

struct NamedArray<T> {
    key: String,
    values: Vec<T>,
    shape: Vec<usize>,
}

struct MeshReader {
    npz: Npz,
    file_name: String,
    /// The `--size` argument.
    size: Option<(usize, usize)>,
    /// The keys of x, y and the volume.
    geometry_keys: [Option<String>; 3],
    unread_keys: Vec<String>,
}

pub(super) fn read(path: &Path, size: Option<(usize, usize)>) -> Result<MeshInput> {
    let (npz, file_name) = (Npz::open(path)?, source::get_display_name(path));
    let keys = npz.keys();
    // A lower-case `v` is a velocity component.
    let find_key = |name: &&str| {
        let inexact_match = keys.iter().find(|key| *key != "v" && key.eq_ignore_ascii_case(name));
        keys.iter().find(|key| key == name).or(inexact_match).cloned()
    };
    let geometry_keys = GEOMETRY_NAMES.map(|names| names.iter().find_map(find_key));
    let mut reader = MeshReader { npz, file_name, size, geometry_keys, unread_keys: keys.clone() };
    let mut input = match (reader.npz.contains("imaterial"), reader.npz.contains("Vf")) {
        (true, _) => reader.read_lists()?,
        (_, true) => reader.read_matrix()?,
        _ => bail!(
            "{}: expected the array \"Vf\" (the full matrix) or \"imaterial\" (lists); the arrays are {keys:?}",
            reader.file_name
        ),
    };
    input.constants = reader.read_optional("n")?.map(|array| array.values);
    let has_geometry = reader.geometry_keys.map(|key| key.is_some());
    input.description = describe_input(&input.description, has_geometry, &reader.unread_keys);
    Ok(input)
}

impl MeshReader {
    fn read_matrix(&mut self) -> Result<MeshInput> {
        let NamedArray { values: fractions, shape, .. } = self.read_array::<f64>("Vf")?;
        let (cell_shape, material_count) = match shape[..] {
            [_] => (&[][..], self.read_count("Nmats")?),
            [_, material_count] | [_, _, material_count] => (&shape[..shape.len() - 1], Some(material_count)),
            _ => bail!("{}: Vf has the shape {shape:?}; expected (ny, nx, materials)", self.file_name),
        };
        let grid = self.read_grid("Vf", cell_shape, fractions.len())?;
        let cell_shape = if cell_shape.is_empty() { vec![grid.cell_count()] } else { cell_shape.to_vec() };
        let material_count = material_count.unwrap_or(fractions.len() / grid.cell_count());
        let mesh = Mesh::from_matrix(&grid, material_count, &fractions).context(self.file_name.clone())?;
        drop(fractions);
        let mut read_packed = |key| anyhow::Ok(mesh.pack(&self.read_with_shape(key, &shape)?)?);
        let (state, description) = (Some([read_packed("rho")?, read_packed("t")?]), "the full matrix".to_owned());
        Ok(MeshInput {
            mesh,
            state,
            constants: None,
            description,
            skipped_line_count: None,
            layout: InputLayout::Matrix { shape, cell_shape },
        })
    }

    fn read_lists(&mut self) -> Result<MeshInput> {
        let NamedArray { values: imaterial, shape: cell_shape, .. } = self.read_array::<i32>("imaterial")?;
        let grid = self.read_grid("imaterial", &cell_shape, imaterial.len())?;
        let NamedArray { values: matids, shape: list_shape, .. } = self.read_array("matids")?;
        let fractions = self.read_with_shape("Vf_compact_list", &list_shape)?;
        let lists = Lists { imaterial: &imaterial, matids: &matids, fractions: &fractions };
        // The CUDA C++ program keeps both `nextfrac` and `mmc_index`, whichever it uses. For linked lists, `imaterial`
        // holds entry indices, which exceed the range of `mmc_index`.
        let is_linked = self.npz.contains("nextfrac");
        let is_in_range = |len: usize| imaterial.iter().all(|&id| id > 0 || id.unsigned_abs() as usize + 1 < len);
        let (mesh, description) = match self.read_optional::<i32>("mmc_index")? {
            Some(offsets) if !is_linked || is_in_range(offsets.values.len()) => {
                (Mesh::from_indexed_lists(&grid, lists, &offsets.values), "indexed lists")
            }
            _ if is_linked => {
                (Mesh::from_linked_lists(&grid, lists, &self.read_array("nextfrac")?.values), "linked lists")
            }
            _ => bail!(
                "{}: expected the array \"nextfrac\" or \"mmc_index\"; the arrays are {:?}",
                self.file_name,
                self.npz.keys()
            ),
        };
        let mesh = mesh.context(self.file_name.clone())?;
        let mut read_packed = |key: &str| {
            let mut values = self.read_with_shape(key, &cell_shape)?;
            memory::try_reserve(&mut values, matids.len())?;
            values.extend(self.read_with_shape(&format!("{key}_list"), &list_shape)?);
            anyhow::Ok(mesh.pack(&values)?)
        };
        let state = Some([read_packed("rho_compact")?, read_packed("t_compact")?]);
        let (description, layout) = (description.to_owned(), InputLayout::Lists { cell_shape });
        Ok(MeshInput { mesh, state, constants: None, description, skipped_line_count: None, layout })
    }

    /// Reads the geometry. `--size`, `sizex` and `sizey`, and every 2-D array of cells must agree on the size.
    /// The array `key` has `len` elements, and its cells have the shape `cell_shape` unless that is empty.
    fn read_grid(&mut self, key: &str, cell_shape: &[usize], len: usize) -> Result<Grid> {
        let [x, y, volume] = self.geometry_keys.clone().map(|key| key.map(|key| self.read_array(&key)).transpose());
        let geometry: [Option<NamedArray<f64>>; 3] = [x?, y?, volume?];
        let mut shapes = Vec::from_iter((!cell_shape.is_empty()).then_some((key, cell_shape)));
        shapes.extend(geometry.iter().flatten().map(|array| (&array.key[..], &array.shape[..])));

        let scalar_size = self.read_count("sizex")?.zip(self.read_count("sizey")?);
        let get_size = |shape: &[usize]| if let [ny, nx] = *shape { Some((nx, ny)) } else { None };
        let mut sizes = [("--size", self.size), ("(sizex, sizey)", scalar_size)]
            .into_iter()
            .chain(shapes.iter().map(|&(key, shape)| (key, get_size(shape))))
            .filter_map(|(source, size)| Some((source, size?)));
        let file_name = &self.file_name;
        let Some((source, (nx, ny))) = sizes.next() else {
            bail!("{file_name}: the arrays are flat; give them the shape (ny, nx), add sizex and sizey, or use --size");
        };
        if let Some((other, (other_nx, other_ny))) = sizes.find(|(_, size)| *size != (nx, ny)) {
            bail!("{file_name}: the mesh size is {nx}x{ny} by {source}, but {other_nx}x{other_ny} by {other}");
        }
        let cell_count = Grid::count_cells(nx, ny).context(file_name.clone())?;
        let expected = format!("a mesh of {nx}x{ny} has {cell_count} cells");
        ensure!(cell_count <= len, "{file_name}: {key} has only {len} values, and {expected}");
        for (key, shape) in shapes {
            let actual: usize = shape.iter().product();
            ensure!(actual == cell_count, "{file_name}: {key} has {actual} cells, and {expected}");
        }
        let get_geometry = |i, j| {
            let defaults = [i as f64, j as f64, 1.0];
            std::array::from_fn(|field| {
                geometry[field].as_ref().map_or(defaults[field], |array| array.values[i + nx * j])
            })
        };
        Grid::from_fn(nx, ny, get_geometry).context(file_name.clone())
    }

    fn read_array<T: Element>(&mut self, key: &str) -> Result<NamedArray<T>> {
        self.unread_keys.retain(|unread_key| unread_key != key);
        let array = self.npz.read(key, Some(T::DTYPE))?;
        Ok(NamedArray { key: key.to_owned(), shape: array.shape().to_vec(), values: array.downcast()?.into_vec() })
    }

    fn read_optional<T: Element>(&mut self, key: &str) -> Result<Option<NamedArray<T>>> {
        self.npz.contains(key).then(|| self.read_array(key)).transpose()
    }

    /// Reads an array of the shape `expected`. If either shape is flat, only the element counts must be equal.
    fn read_with_shape(&mut self, key: &str, expected: &[usize]) -> Result<Vec<f64>> {
        let NamedArray { values, shape, .. } = self.read_array(key)?;
        let is_flat = shape.len() == 1 || expected.len() == 1;
        let is_compatible = shape == expected || is_flat && values.len() == expected.iter().product::<usize>();
        ensure!(is_compatible, "{}: {key} has the shape {shape:?}; expected {expected:?}", self.file_name);
        Ok(values)
    }

    fn read_count(&mut self, key: &str) -> Result<Option<usize>> {
        match self.read_optional::<i64>(key)?.as_ref().map(|array| &array.values[..]) {
            None => Ok(None),
            Some(&[count]) if count > 0 => Ok(Some(count as usize)),
            Some(_) => bail!("{}: {key} must be one positive integer", self.file_name),
        }
    }
}
