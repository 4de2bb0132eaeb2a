//! A short pass is hundreds of kernels that each take less time to run than to launch. One whose
//! shape keeps coming is recorded as a CUDA graph, and is one launch from then on.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use devcrew_common::Host;

/// The most tokens in a recorded pass. Beyond it candle changes to kernels whose scratch memory
/// moves, and arithmetic hides the launches anyway.
pub const GRAPH_ROWS: usize = 8;
/// Recording costs several passes, so a shape must have come this often.
const SIGHTINGS: usize = 3;
const MOST_SHAPES: usize = 48;

/// Maps one tensor to another. It may have side effects, if doing them twice changes nothing.
pub type PassFn<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

/// Work of one `Shape` must launch the same kernels on the same memory, whatever its input holds.
pub struct CudaGraphs<Shape> {
    shapes: HashMap<Shape, (usize, Option<CapturedGraph>)>,
    is_on: bool,
}

impl<Shape: Eq + Hash> CudaGraphs<Shape> {
    pub fn new(device: &Device) -> Self {
        // Metal already sends its kernels in batches.
        Self { shapes: HashMap::new(), is_on: !device.is_metal() }
    }

    /// How many shapes have a recording.
    pub fn count(&self) -> usize {
        self.shapes.values().filter(|(_, replay)| replay.is_some()).count()
    }

    /// The result holds until the next call.
    pub fn run(
        &mut self,
        shape: Shape,
        input: &Tensor,
        work: PassFn,
        host: &Host,
    ) -> Result<Tensor> {
        if !self.is_on {
            return work(input);
        }
        if self.shapes.len() > MOST_SHAPES {
            self.shapes.clear();
        }
        let (sightings, replay) = self.shapes.entry(shape).or_default();
        *sightings += 1;
        if *sightings == SIGHTINGS {
            match CapturedGraph::record(input, work) {
                Ok(recorded) => *replay = Some(recorded),
                Err(error) => {
                    host.notice(format!(
                        "going on without CUDA graphs, and so more slowly: {error}"
                    ));
                    self.is_on = false;
                }
            }
        }
        match replay {
            Some(replay) => replay.run(input, work),
            None => work(input),
        }
    }
}

struct CapturedGraph {
    graph: Graph,
    /// The graph knows these by their addresses.
    input: Tensor,
    output: Tensor,
}

enum Graph {
    #[cfg(feature = "cuda")]
    Cuda(super::cuda::CudaGraph),
    /// candle's CPU device does the work again, which tests all that surrounds a graph.
    Redone,
}

impl CapturedGraph {
    /// A recording is trusted only once it has given what the work itself gives.
    fn record(sample: &Tensor, work: PassFn) -> Result<Self> {
        let expected = work(sample)?;
        let (input, output) = (sample.copy()?, expected.zeros_like()?);
        let graph = match input.device() {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => {
                Graph::Cuda(super::cuda::record(device, &|| fill(&output, &input, work))?)
            }
            _ => Graph::Redone,
        };
        output.zero_set()?;
        let replay = Self { graph, input, output };
        let size = |values: &Tensor| values.abs()?.sum_all()?.to_scalar::<f32>();
        let error = size(&(replay.run(sample, work)? - &expected)?)?;
        ensure!(error <= 0.01 * size(&expected)?, "a recorded pass gave another result");
        Ok(replay)
    }

    fn run(&self, input: &Tensor, work: PassFn) -> Result<Tensor> {
        self.input.slice_set(input, 0, 0)?;
        match &self.graph {
            #[cfg(feature = "cuda")]
            Graph::Cuda(graph) => graph.launch()?,
            Graph::Redone => fill(&self.output, &self.input, work)?,
        }
        Ok(self.output.clone())
    }
}

fn fill(output: &Tensor, input: &Tensor, work: PassFn) -> Result<()> {
    Ok(output.slice_set(&work(input)?, 0, 0)?)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use devcrew_common::Event;

    use super::*;

    #[test]
    fn a_recording_that_differs_from_its_work_is_dropped_with_one_notice() {
        let (sender, notices) = std::sync::mpsc::channel();
        let host = Host::new(move |event: &Event| sender.send(format!("{event:?}")).unwrap());
        let (mut graphs, calls) = (CudaGraphs::new(&Device::Cpu), Cell::new(0));
        let double = |x: &Tensor| {
            calls.set(calls.get() + 1);
            Ok((x * if calls.get() == SIGHTINGS + 1 { 3.0 } else { 2.0 })?)
        };
        for value in 1..9_u8 {
            let input = Tensor::new(&[f32::from(value)], &Device::Cpu).unwrap();
            let output = graphs.run((), &input, &double, &host).unwrap();
            assert_eq!(output.to_vec1::<f32>().unwrap(), [f32::from(2 * value)]);
        }
        let notices: Vec<_> = notices.try_iter().collect();
        assert!(notices.len() == 1 && notices[0].contains("another result"), "{notices:?}");
    }
}
