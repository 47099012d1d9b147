//! Layouts, views and owned arrays. `ndarray` is the reference for strides.

#[macro_use]
mod support;

use ndarray::{ArrayD, ArrayViewD, Axis, Slice, s};
use proptest::{collection::vec, prelude::*};
use std::sync::Arc;
use warpfold::{
    ArrayError, Device, Dtype, Error, Result, View, ViewMut,
    array::{Access, Array, ArrayView, ArrayViewMut, AxisLayout, DynArray, DynArrayView, ForeignArray, Layout},
    reduce,
};

on_every_device!(strided_view_gathers_its_elements);

/// The extent, the step of the slice, and the sort key of the transpose, for each axis.
type AxisSpec = (usize, isize, u8);

fn axis_specs() -> impl Strategy<Value = Vec<AxisSpec>> {
    let extent = prop_oneof![1 => Just(0usize), 12 => 1..5usize];
    vec((extent, prop_oneof![4 => Just(1isize), 1 => Just(-1), 1 => Just(2), 1 => Just(-3)], 0..2u8), 0..5)
}

/// Returns a contiguous array in which each element equals its offset.
fn make_iota(specs: &[AxisSpec]) -> ArrayD<i64> {
    let shape: Vec<_> = specs.iter().map(|spec| spec.0).collect();
    Array::new(&shape, (0..shape.iter().product::<usize>() as i64).collect()).unwrap().into()
}

fn slice_and_transpose<'a>(array: &'a ArrayD<i64>, specs: &[AxisSpec]) -> ArrayViewD<'a, i64> {
    let mut order: Vec<_> = (0..specs.len()).collect();
    order.sort_by_key(|&axis| specs[axis].2);
    array.slice_each_axis(|axis| Slice::new(0, None, specs[axis.axis.0].1)).permuted_axes(order)
}

fn list_offsets(view: &ArrayViewD<i64>) -> Vec<usize> {
    let min = view.iter().min().copied().unwrap_or(0);
    view.iter().map(|value| (value - min) as usize).collect()
}

fn list_collapsed_offsets(AxisLayout { outer, len, inner, outer_stride }: AxisLayout) -> Vec<usize> {
    (0..outer).flat_map(|index| index * outer_stride..index * outer_stride + len * inner).collect()
}

#[track_caller]
fn unwrap_array_error<T>(result: Result<T>) -> ArrayError {
    match result.map(drop) {
        Err(Error::Array(error)) => error,
        other => panic!("expected an array error; actual: {other:?}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn layout_agrees_with_ndarray(specs in axis_specs()) {
        let array = make_iota(&specs);
        let view = slice_and_transpose(&array, &specs);
        let (layout, offsets) = (Layout::strided(view.shape(), view.strides()).unwrap(), list_offsets(&view));
        prop_assert_eq!(&layout.iter_offsets().collect::<Vec<_>>(), &offsets);
        prop_assert_eq!(layout.origin(), offsets.first().copied().unwrap_or(0));
        prop_assert_eq!(layout.required_len(), offsets.iter().max().map_or(0, |max| max + 1));
        prop_assert_eq!(layout.is_contiguous(), offsets.iter().copied().eq(0..view.len()));
        prop_assert!(!layout.may_overlap());
    }

    #[test]
    fn collapse_succeeds_if_and_only_if_the_offsets_fit(specs in axis_specs(), start in 0..4usize, count in 1..3usize) {
        let array = make_iota(&specs);
        let view = slice_and_transpose(&array, &specs);
        let (shape, end) = (view.shape(), start + count);
        let axes: Vec<_> = (start as isize..end as isize).rev().collect();
        let actual = Layout::strided(shape, view.strides()).unwrap().collapse(&axes);
        if end > shape.len() {
            let is_out_of_range = matches!(unwrap_array_error(actual), ArrayError::AxisOutOfRange { .. });
            prop_assert!(is_out_of_range);
            return Ok(());
        }
        let [outer, len, inner] = [&shape[..start], &shape[start..end], &shape[end..]].map(|part| part.iter().product());
        let offsets = list_offsets(&view);
        let outer_stride = offsets.get(len * inner).copied().unwrap_or(len * inner);
        let expected = AxisLayout { outer, len, inner, outer_stride };
        prop_assert_eq!(actual.ok(), (list_collapsed_offsets(expected) == offsets).then_some(expected));
    }

    #[test]
    fn overlap_is_never_missed(axes in vec((1..4usize, -7..8isize), 0..4)) {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let layout = Layout::strided(&shape, strides).unwrap();
        let distinct_offsets: std::collections::HashSet<_> = layout.iter_offsets().collect();
        prop_assert!(layout.may_overlap() || distinct_offsets.len() == layout.len());
    }

    #[test]
    fn extreme_layouts_are_rejected_without_a_panic(axes in vec((0..64u32, any::<isize>(), 0..64u32), 0..4)) {
        let (shape, strides): (Vec<_>, Vec<_>) =
            axes.into_iter().map(|(shift, stride, stride_shift)| (usize::MAX >> shift >> 1, stride >> stride_shift)).unzip();
        for layout in [Layout::contiguous(&shape), Layout::strided(&shape, strides)].into_iter().flatten() {
            prop_assert!(layout.len().max(layout.required_len()).max(layout.origin()) < Layout::MAX_LEN);
            prop_assert!(!(layout.is_contiguous() && layout.may_overlap()));
            prop_assert!(layout.collapse(&[-1]).is_ok() || !layout.is_contiguous() || shape.is_empty());
        }
    }

    #[test]
    fn foreign_and_ndarray_views_have_the_same_elements(specs in axis_specs()) {
        let array = make_iota(&specs);
        let view = slice_and_transpose(&array, &specs);
        let (device, layout) = (Device::cpu().unwrap(), Layout::strided(view.shape(), view.strides()).unwrap());
        let is_dense = layout.required_len() == layout.len();
        // SAFETY: `array` outlives the foreign array, and nothing writes it.
        let foreign = unsafe {
            ForeignArray::from_raw_parts(&device, view.as_ptr().cast_mut().cast(), Dtype::I64, layout, Access::ReadOnly, ())
        }
        .unwrap();
        let gathered = foreign.view().downcast::<i64>().unwrap().to_array().unwrap();
        prop_assert_eq!(ArrayD::from(gathered.clone()), view.clone());
        let converted = ArrayView::try_from(view).and_then(|view| view.to_array());
        prop_assert_eq!(converted.ok(), is_dense.then_some(gathered));
    }
}

fn strided_view_gathers_its_elements(device: &Device) {
    let values = device.upload(&[0.0f32, 1.0, 2.0, 3.0]).unwrap();
    let layout = Layout::strided(&[2, 2, 2], [0, -1, 2]).unwrap();
    let view = DynArrayView::from(ArrayView::new(layout, values.view()).unwrap());
    assert_eq!(view.downcast::<f32>().unwrap().to_array().unwrap(), [1.0, 3.0, 0.0, 2.0, 1.0, 3.0, 0.0, 2.0]);
}

#[test]
fn errors_name_the_parameter_and_its_range() {
    let (layout, scalar) = (Layout::contiguous(&[4, 5, 6]).unwrap(), Layout::contiguous(&[]).unwrap());
    let broadcast = Layout::strided(&[2], [0]).unwrap();
    let matrix = ndarray::Array2::<f32>::zeros([2, 4]);
    for (error, expected) in [
        (
            unwrap_array_error(layout.resolve_axis(3)),
            "axis 3 is out of range for an array of shape [4, 5, 6]; expected -3..=2",
        ),
        (unwrap_array_error(layout.resolve_axis(isize::MIN)), "is out of range"),
        (unwrap_array_error(scalar.resolve_axis(-1)), "it has no axes"),
        (unwrap_array_error(layout.resolve_axes(&[2, -1])), "axes [2, -1] contain axis 2 more than once"),
        (unwrap_array_error(layout.collapse(&[0, 2])), "does not collapse"),
        (unwrap_array_error(Layout::strided(&[2, 2], [1])), "expected one stride for each axis"),
        (unwrap_array_error(Layout::contiguous(&[0, 1 << 40, 1 << 40])), "too large"),
        (unwrap_array_error(Array::new(&[2, 2], vec![1, 2, 3])), "a buffer of 3 elements"),
        (unwrap_array_error(ArrayView::new(layout, View::from_slice(&[1]))), "expected 120"),
        (unwrap_array_error(ArrayViewMut::new(broadcast, ViewMut::from_slice(&mut [1]))), "overlapping elements"),
        (unwrap_array_error(ArrayView::try_from(matrix.slice(s![.., ..;2]))), "has gaps"),
        (unwrap_array_error(ArrayView::try_from(matrix.index_axis(Axis(1), 0))), "has gaps"),
    ] {
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn downcasts_check_the_dtype() {
    let mut array = DynArray::zeros(&[1, 2], Dtype::I32).unwrap();
    let mismatch = ArrayError::DtypeMismatch { actual: Dtype::I32, expected: Dtype::F32 };
    assert_eq!(unwrap_array_error(array.view().downcast::<f32>()), mismatch);
    assert_eq!(unwrap_array_error(array.view_mut().downcast::<f32>()), mismatch);
    assert_eq!(unwrap_array_error(array.clone().downcast::<f32>()), mismatch);
    array.view_mut().downcast::<i32>().unwrap().buffer_mut().copy_from_slice(&[7, 8]).unwrap();
    assert_eq!((array.shape(), array.view().bytes().len()), (&[1, 2][..], 8));
    assert_eq!(array.downcast::<i32>().unwrap(), [7, 8]);
}

#[test]
fn truncation_keeps_the_leading_elements() {
    let array = DynArray::from(vec![1i64, 2, 3, 4, 5]).truncate(&[2, 2]).unwrap();
    assert_eq!((array.shape(), array.values::<i64>()), (&[2, 2][..], &[1, 2, 3, 4][..]));
    assert_eq!((array.as_host_view().len(), array.as_host_view().get(3)), (4, 4.0));
    assert!(matches!(unwrap_array_error(array.truncate(&[5])), ArrayError::LengthMismatch { .. }));
}

#[test]
fn owned_array_works_as_a_flat_slice() {
    let array = Array::new(&[2, 2], vec![1.0f64, 2.0, 3.0, 4.0]).unwrap();
    assert_eq!(reduce::sum(&Device::cpu().unwrap(), &array).unwrap(), 10.0);
    assert_eq!(format!("{array:?}"), "[1.0, 2.0, 3.0, 4.0], shape=[2, 2]");
    assert_eq!(array.to_vec(), array);
    assert_ne!(array, Array::new(&[4], array.to_vec()).unwrap());
}

#[test]
fn foreign_array_keeps_its_owner_and_checks_access() {
    let (device, mut values, owner) = (Device::cpu().unwrap(), [1i32, 2], Arc::new(()));
    let origin = values.as_mut_ptr().cast::<u8>();
    // SAFETY: the accepted addresses are those of `values`, which is read only after the arrays are dropped.
    let wrap_memory = |origin, access| unsafe {
        let layout = Layout::contiguous(&[2]).unwrap();
        ForeignArray::from_raw_parts(&device, origin, Dtype::I32, layout, access, Arc::clone(&owner))
    };
    for invalid in [origin.wrapping_add(1), std::ptr::null_mut()] {
        assert!(matches!(
            unwrap_array_error(wrap_memory(invalid, Access::ReadOnly)),
            ArrayError::InvalidAddress { .. }
        ));
    }
    assert_eq!(unwrap_array_error(wrap_memory(origin, Access::ReadOnly).unwrap().view_mut()), ArrayError::ReadOnly);
    let mut array = wrap_memory(origin, Access::ReadWrite).unwrap();
    array.view_mut().unwrap().into_bytes().set_zero().unwrap();
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(array);
    assert_eq!((Arc::strong_count(&owner), values), (1, [0, 0]));
}
