//! Conditions and loops as jumps, and variables.

use crate::Result;
use crate::error::{ensure, error};
use crate::jit::plan::planner::{Held, Planner, Work};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, to_sizes};
use crate::jit::plan::{Home, Jump};
use crate::jit::program::{Attribute, Block};
use crate::types::TensorType;
use crate::types::sizes::Shown;

/// Adds a jump whose target `land` will give.
fn jump(planner: &mut Planner, unless: Option<&View>) -> Result<usize> {
    ensure!(unless.is_none_or(|condition| condition.count() == 1), "the condition must be one bool");
    let step = planner.push(
        Work::Jump(Jump { target: 0, unless: unless.map(View::address) }),
        None,
        unless.as_slice(),
        &[],
    );
    planner.barrier = planner.steps.len();
    Ok(step)
}

fn aim(planner: &mut Planner, step: usize, target: usize) {
    if let Work::Jump(jump) = &mut planner.steps[step].work {
        jump.target = target;
    }
}

/// Makes a jump lead to the next step.
fn land(planner: &mut Planner, step: usize) {
    planner.barrier = planner.steps.len();
    aim(planner, step, planner.barrier);
}

fn same_sizes(what: &str, one: &View, other: &View) -> Result<()> {
    ensure!(
        kind = Unsupported,
        one.shape() == other.shape(),
        "{what} {} or {}, and sizes that depend on data are not supported",
        Shown(&to_sizes(&one.shape())),
        Shown(&to_sizes(&other.shape()))
    );
    Ok(())
}

fn check_results(site: &Site, results: Vec<View>) -> Result<Vec<View>> {
    for (&value, view) in site.operation.results.iter().zip(&results) {
        site.check_declared(value, &to_sizes(&view.shape()))?;
    }
    Ok(results)
}

pub fn cond_if<'p>(planner: &mut Planner<'p>, site: &Site<'p>) -> Result<Vec<View>> {
    if let Some(holds) =
        planner.uniform_integer(site.view(0)?).filter(|_| site.view(0).is_ok_and(|own| own.count() == 1))
    {
        let results = planner.block(&site.operation.regions[usize::from(holds == 0)])?;
        return check_results(site, results);
    }
    let to_else = jump(planner, Some(site.view(0)?))?;
    let first = planner.block(&site.operation.regions[0])?;
    let results = first.iter().map(|view| planner.copy_of(view)).collect::<Result<Vec<_>>>()?;
    let to_end = jump(planner, None)?;
    land(planner, to_else);
    for (result, view) in results.iter().zip(planner.block(&site.operation.regions[1])?) {
        same_sizes("a result is", result, &view)?;
        planner.assign(result, &view);
    }
    land(planner, to_end);
    check_results(site, results)
}

pub fn while_loop<'p>(planner: &mut Planner<'p>, site: &Site<'p>) -> Result<Vec<View>> {
    let state = site.views()?.into_iter().map(|view| planner.copy_of(view)).collect::<Result<Vec<_>>>()?;
    state.iter().for_each(|view| planner.buffers[view.buffer].is_state = true);
    let enter = |planner: &mut Planner<'p>, block: &'p Block, may_overwrite: bool| {
        for (&argument, view) in block.arguments.iter().zip(&state) {
            planner.hold(argument, Held::Tensor(View { is_sole: may_overwrite, ..view.clone() }));
        }
        planner.block(block)
    };
    let start = planner.steps.len();
    planner.barrier = start;
    let condition = enter(planner, &site.operation.regions[0], false)?;
    let to_end = jump(planner, Some(&condition[0]))?;
    let mut updates = Vec::new();
    for (old, mut new) in state.iter().zip(enter(planner, &site.operation.regions[1], true)?) {
        same_sizes("a value in the loop is", old, &new)?;
        if new.access() != old.access() {
            // It may be another part of the state, which is about to change.
            if planner.buffers[new.buffer].is_state {
                new = planner.copy_of(&new)?;
            }
            updates.push((old, new));
        }
    }
    updates.iter().for_each(|(old, new)| planner.copy(old, new));
    let back = jump(planner, None)?;
    aim(planner, back, start);
    land(planner, to_end);
    check_results(site, state)
}

fn variable(planner: &mut Planner, site: &Site, r#type: &TensorType) -> Result<View> {
    let name = match site.operation.attribute("name") {
        Some(Attribute::Text(name)) => name.as_str(),
        _ => "",
    };
    for (index, variable) in planner.program.variables.iter().enumerate().filter(|(_, own)| own.name == name)
    {
        let own = TensorType::new(variable.initial.element_type(), variable.initial.shape())?;
        if own.element_type() == r#type.element_type() && r#type.admits(variable.initial.shape()) {
            return Ok(planner.place(Home::Variable(index, own.byte_size()), own));
        }
    }
    Err(error!(Invalid, "there is no variable {name:?} of type {type}"))
}

pub fn variable_read(planner: &mut Planner, site: &Site) -> Result<View> {
    let declared = site.declared().ok_or_else(|| error!(Invalid, "a variable is a tensor"))?;
    let variable = variable(planner, site, declared)?;
    // A copy, so that later writes do not show in it.
    planner.copy_of(&variable)
}

pub fn variable_write(planner: &mut Planner, site: &Site) -> Result<()> {
    let value = site.view(0)?;
    let variable = variable(planner, site, &TensorType::new(value.element, &to_sizes(&value.shape()))?)?;
    planner.copy(&variable, value);
    Ok(())
}
