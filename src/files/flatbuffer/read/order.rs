//! A file may list its operators in any order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use melior_tosa_flatbuffer::Table;

use crate::Result;
use crate::error::ensure;
use crate::files::flatbuffer::numbering::operator;

/// The operators in the file's order, as far as each then follows those that it needs.
pub fn in_order<'f>(operators: Vec<Table<'f>>, is_variable: &dyn Fn(&str) -> bool) -> Result<Vec<Table<'f>>> {
    let mut makers = HashMap::new();
    for (index, own) in operators.iter().enumerate() {
        for name in own.texts(operator::OUTPUTS)?.into_iter().filter(|name| !is_variable(name)) {
            ensure!(kind = Parse, makers.insert(name, index).is_none(), "two operators compute {name:?}");
        }
    }
    let (mut waiting, mut users) = (vec![0usize; operators.len()], vec![Vec::new(); operators.len()]);
    for (index, own) in operators.iter().enumerate() {
        for &maker in own.texts(operator::INPUTS)?.iter().filter_map(|name| makers.get(name)) {
            waiting[index] += 1;
            users[maker].push(index);
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..operators.len()).filter(|&index| waiting[index] == 0).map(Reverse).collect();
    let mut ordered = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        ordered.push(operators[index]);
        for &user in &users[index] {
            waiting[user] -= 1;
            ready.extend((waiting[user] == 0).then_some(Reverse(user)));
        }
    }
    ensure!(kind = Parse, ordered.len() == operators.len(), "the operators form a cycle");
    Ok(ordered)
}
