//! A stage of an estimate as plain Python data, which a worker turns into its own share of the points.

use mollifier::internal::SampleLayout;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::convert::{Numbers, PointBuffers, buffer, dict, point_buffers, raise, stream_buffers};

/// A program `takes_streams`, and a Python loss takes seeds.
pub fn describe<'py>(py: Python<'py>, stage: &SampleLayout, takes_streams: bool) -> PyResult<Bound<'py, PyDict>> {
    let bytes = |numbers: &[f64]| py.get_type::<PyBytes>().call1((buffer(py, numbers)?,));
    dict!(py, {
        version: env!("CARGO_PKG_VERSION"),
        center: bytes(&stage.center)?,
        sigma: bytes(&stage.sigma)?,
        factor: stage.factor.as_deref().map(bytes).transpose()?,
        family: stage.family.name,
        is_noisy: stage.is_noisy,
        sampler: stage.sampler.name(),
        samples: stage.samples,
        key: stage.key,
        step: stage.step,
        widening: stage.widening,
        chunk_units: stage.chunk_units,
        gradients: stage.gradients,
        evaluations: stage.evaluations(),
        takes_streams: takes_streams,
    })
}

/// The points of `stage` with the numbers from `start` to before `stop`.
#[pyfunction]
pub fn stage_points<'py>(stage: &Bound<'py, PyAny>, start: u64, stop: u64) -> PyResult<PointBuffers<'py>> {
    let py = stage.py();
    let theirs = stage.get_item("version")?.to_string();
    let ours = env!("CARGO_PKG_VERSION");
    if theirs != ours {
        return Err(raise(format!("a worker has mollifier {ours}, but the client has {theirs}; install the same")));
    }
    let buffers = if stage.get_item("takes_streams")?.extract()? { stream_buffers } else { point_buffers };
    let stage = SampleLayout {
        center: stage.get_item("center")?.extract::<Numbers>()?.0,
        sigma: stage.get_item("sigma")?.extract::<Numbers>()?.0,
        factor: stage.get_item("factor")?.extract::<Option<Numbers>>()?.map(|factor| factor.0),
        family: stage.get_item("family")?.to_string().parse().map_err(raise)?,
        is_noisy: stage.get_item("is_noisy")?.extract()?,
        sampler: stage.get_item("sampler")?.to_string().parse().map_err(raise)?,
        samples: stage.get_item("samples")?.extract()?,
        key: stage.get_item("key")?.extract()?,
        step: stage.get_item("step")?.extract()?,
        widening: stage.get_item("widening")?.extract()?,
        chunk_units: stage.get_item("chunk_units")?.extract()?,
        gradients: stage.get_item("gradients")?.extract()?,
    };
    buffers(py, &py.detach(|| stage.points(start..stop)).map_err(raise)?)
}
