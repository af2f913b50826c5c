//! `Pack` and `Unpack`: short codes in bytes.

use anyhow::{Context, Result, ensure};
use melior_tosa::{ElementType, Size, Tensor};

use super::{Outputs, several};
use crate::node::Node;

/// Groups of `digits` codes below `radix`, each stored in `bits`.
struct Format {
    radix: i32,
    digits: u32,
    bits: u32,
}

impl Format {
    fn of(node: &Node) -> Result<Self> {
        let (radix, digits) = match node.count("bits")? {
            Some(bits @ 1..=8) => (1 << bits, 1),
            _ => (node.required_count("radix")?, node.required_count("group_size")?),
        };
        ensure!(
            (2..=256).contains(&radix) && (1..=30).contains(&digits),
            "a group of {digits} codes below {radix} is not supported"
        );
        let groups = (radix as i32).checked_pow(digits as u32).filter(|&groups| groups <= 1 << 30);
        let groups = groups.context("a group of more than 30 bits is not supported")?;
        Ok(Self { radix: radix as i32, digits: digits as u32, bits: (groups - 1).ilog2() + 1 })
    }
}

pub fn pack<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let Format { radix, digits, bits } = Format::of(node)?;
    ensure!(node.int_or("output_type", 2)? == 2, "only bytes are supported as words");
    along_last_axis(node, &|codes| joined(&parted(&joined(codes, radix, digits)?, 2, bits)?, 2, 8))
}

pub fn unpack<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let Format { radix, digits, bits } = Format::of(node)?;
    let count = node.size(1)?;
    along_last_axis(node, &|bytes| {
        let used = parted(bytes, 2, 8)?.narrow(-1, 0, count.div_ceil(i64::from(digits)) * i64::from(bits))?;
        parted(&joined(&used, 2, bits)?, radix, digits)?.narrow(-1, 0, count)
    })
}

fn along_last_axis<'c>(
    node: &Node<'c, '_>,
    work: &dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    let input = node.input(0)?;
    let axis = node.int_or("axis", -1)?;
    input.size(axis)?;
    let mut order: Vec<_> = (0..input.rank() as i64).collect();
    order.swap(axis.rem_euclid(input.rank() as i64) as usize, input.rank() - 1);
    several([work(&input.transpose(&order)?.cast(ElementType::I32)?)?
        .cast(ElementType::U8)?
        .transpose(&order)?])
}

fn powers<'c>(like: &Tensor<'c>, radix: i32, count: u32) -> melior_tosa::Result<Tensor<'c>> {
    like.graph().constant(&[count.into()], &(0..count).map(|digit| radix.pow(digit)).collect::<Vec<_>>())
}

fn with_last<'c>(tensor: &Tensor<'c>, dropped: usize, last: &[Size]) -> melior_tosa::Result<Tensor<'c>> {
    tensor.reshape_to(&[&tensor.sizes()[..tensor.rank() - dropped], last].concat())
}

/// Every `count` digits as one number, the lowest first.
fn joined<'c>(digits: &Tensor<'c>, radix: i32, count: u32) -> melior_tosa::Result<Tensor<'c>> {
    let length = digits.size(-1)?;
    let width = Size::from(i64::from(count));
    let padded = digits.pad_by().pads(&[0.into(), -length % width]).axes(&[-1]).call()?;
    let groups = with_last(&padded, 1, &[length.div_ceil(width), width])?;
    groups.mul(powers(digits, radix, count)?)?.reduce_sum().axes(&[-1]).keepdims(false).call()
}

fn parted<'c>(numbers: &Tensor<'c>, radix: i32, count: u32) -> melior_tosa::Result<Tensor<'c>> {
    let digits = numbers.unsqueeze(&[-1])?.div(powers(numbers, radix, count)?)?.fmod(radix)?;
    with_last(&digits, 2, &[numbers.size(-1)? * i64::from(count)])
}
