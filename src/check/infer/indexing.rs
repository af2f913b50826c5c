//! Gather and scatter.

use super::node::agree;
use super::{LIKE_INPUT, Node, Outcome, ranked};
use crate::error::ensure;
use crate::types::DYNAMIC;

pub fn gather(node: &dyn Node) -> Outcome {
    let ([batch, _, channels], [other_batch, width]) = (node.sizes(0)?, node.sizes(1)?);
    ranked(
        LIKE_INPUT,
        &[agree("the batch sizes of values and indices", batch, other_batch)?, width, channels],
    )
}

pub fn scatter(node: &dyn Node) -> Outcome {
    node.same_element((0, &node.tensor(0)?), (2, &node.tensor(2)?))?;
    let [batch, rows, channels] = node.sizes(0)?;
    let indices = node.sizes::<2>(1)?;
    let input = node.sizes::<3>(2)?;
    let batch = agree("the batch sizes of values_in and indices", batch, indices[0])?;
    let batch = agree("the batch sizes of values_in and input", batch, input[0])?;
    let updates = agree("the numbers of indices and of input rows", indices[1], input[1])?;
    let channels = agree("the channels of values_in and input", channels, input[2])?;
    ensure!(updates <= rows || rows == DYNAMIC, "{updates} updates cannot go to different rows among {rows}");
    ranked(LIKE_INPUT, &[batch, rows, channels])
}
