//! Adds a kernel's own backward pass to burn's autodiff graph, on any backend.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::ops::FloatTensorOps;
use burn::backend::{Autodiff, AutodiffBackend, Backend, BackendTypes, TensorMetadata};
use burn::tensor::Shape;

pub(crate) type Primitive<B> = <B as BackendTypes>::FloatTensorPrimitive;
/// A kernel's input with its place in the graph, or `None` if it is not tracked.
pub(crate) type Input<B> = Option<Primitive<Autodiff<B>>>;

/// A backend's tensor, as its kernels take it.
pub(crate) trait Buffer: Sized + 'static {
    type Backend: Backend;

    fn new(tensor: Primitive<Self::Backend>) -> Self;

    fn into_primitive(self) -> Primitive<Self::Backend>;

    fn add(self, other: Self) -> Self;
}

/// Takes the output's gradient, and returns one for each tracked input, in any shape. It is also lent what
/// the inputs have got from their other uses, and may take that to add it on the way.
pub(crate) type Pullback<V, const N: usize> =
    Box<dyn FnOnce(V, &mut [Option<V>; N]) -> [Option<V>; N] + Send>;

thread_local! {
    /// The live nodes that [`record`] made, and whether a gradient waits for each. burn can't be asked that,
    /// and would add the next one in a pass of its own, which a GPU can't do in bf16.
    static HAS_GRADIENT: RefCell<HashMap<NodeId, bool>> = RefCell::default();
}

/// Returns `output` as a node of the graph.
pub(crate) fn record<V: Buffer, const N: usize>(
    inputs: [Input<V::Backend>; N],
    output: V,
    backward: Pullback<V, N>,
) -> Primitive<Autodiff<V::Backend>> {
    let (output, id) = (output.into_primitive(), Arc::new(OnceLock::new()));
    let inputs =
        inputs.map(|input| input.unwrap_or_else(|| Autodiff::<V::Backend>::from_inner(output.clone())));
    let step =
        Step { backward, shapes: inputs.each_ref().map(TensorMetadata::shape), _live: Live(Arc::clone(&id)) };
    let nodes = inputs.map(|input| input.node());
    let tracked = step.prepare::<NoCheckpointing>(nodes).compute_bound().stateless(output);
    HAS_GRADIENT.with_borrow_mut(|nodes| nodes.insert(*id.get_or_init(|| tracked.id()), false));
    tracked
}

/// Takes a node out of [`HAS_GRADIENT`] when its step has run, or its graph is freed.
struct Live(Arc<OnceLock<NodeId>>);

impl Drop for Live {
    fn drop(&mut self) {
        // The table is already gone if the thread is ending.
        let _ = HAS_GRADIENT.try_with(|nodes| self.0.get().map(|id| nodes.borrow_mut().remove(id)));
    }
}

/// Sets whether a gradient waits for one of our nodes, and says whether one did.
fn mark(id: NodeId, has_gradient: bool) -> bool {
    HAS_GRADIENT
        .with_borrow_mut(|nodes| nodes.get_mut(&id).is_some_and(|has| std::mem::replace(has, has_gradient)))
}

struct Step<V, const N: usize> {
    backward: Pullback<V, N>,
    shapes: [Shape; N],
    _live: Live,
}

impl<V: Buffer, const N: usize> Backward<V::Backend, N> for Step<V, N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let mut take = |node| V::new(gradients.consume::<V::Backend>(node));
        let mut earlier = ops
            .parents
            .each_ref()
            .map(|parent| parent.as_ref().filter(|parent| mark(parent.id, false)).map(&mut take));
        let mut computed = (self.backward)(take(&ops.node), &mut earlier);
        for (input, shape) in self.shapes.into_iter().enumerate() {
            let Some(parent) = &ops.parents[input] else { continue };
            if let Some(gradient) =
                computed[input].take().into_iter().chain(earlier[input].take()).reduce(V::add)
            {
                let gradient = V::Backend::float_reshape(gradient.into_primitive(), shape);
                gradients.register::<V::Backend>(parent.id, gradient);
                mark(parent.id, true);
            }
        }
    }
}

impl<V, const N: usize> fmt::Debug for Step<V, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a kernel")
    }
}
