//! What holds for every call of the tensor layer.

mod arguments;
mod list;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use melior_tosa::jit::{Array, Executable};
use melior_tosa::{ElementType, Result, Target, Tensor};

use self::arguments::{Arguments, Mode};
use crate::support::numbers;

const ELEMENTS: [ElementType; 10] = {
    use ElementType::*;
    [F32, F16, BF16, Bool, I8, U8, I16, U16, I32, I64]
};

/// `PROPTEST_CASES` raises it for a longer search.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROPTEST_CASES").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn the_list_has_every_call_that_the_manual_names() {
    let manual = include_str!("../../../docs/tensor.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| convolution"));
    let rows = table.take_while(|line| !line.starts_with("| any other op"));
    let named =
        rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(|name| name.trim_start_matches("Graph::"));
    let listed: BTreeSet<_> = list::all().into_iter().map(|(name, _)| name).collect();
    let is_call = |name: &&str| name.starts_with(|letter: char| letter.is_ascii_lowercase());
    let missing: Vec<_> = named.filter(is_call).filter(|name| !listed.contains(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// None if the call does not take this element type. What it emits must be valid TOSA.
fn outcome<'c>(call: list::Call, arguments: &Arguments<'c>) -> Result<Option<Vec<Array>>> {
    let Ok(results) = call(arguments) else { return Ok(None) };
    // TOSA can do nothing else with 48-bit sums.
    let rescaled = |sums: Tensor<'c>| match sums.element_type() {
        ElementType::I48 => sums.rescale().scale(&[1e-3]).output_type(ElementType::I32).call(),
        _ => Ok(sums),
    };
    let results = results.into_iter().map(rescaled).collect::<Result<Vec<_>>>()?;
    let known = results.iter().map(|result| result.as_constant()?.clone().try_into().ok());
    if let Some(arrays) = known.collect() {
        return Ok(Some(arrays));
    }
    let module = arguments.graph.to_module(&results.iter().collect::<Vec<_>>())?;
    Target::validate_for_any(&module)?;
    Executable::builder().threads(1).compile(&module)?.run("main", &arguments.inputs.borrow()).map(Some)
}

/// Integers and bools must be equal. TOSA allows floats an error of a few last bits, at each op.
fn difference(folded: &Array, computed: &Array, is_sum: bool) -> Option<String> {
    let element = folded.element_type();
    if (element, folded.shape()) != (computed.element_type(), computed.shape()) {
        return Some(format!("{folded:?} against {computed:?}"));
    }
    if let (Ok(folded), Ok(computed)) = (folded.as_slice::<i64>(), computed.as_slice::<i64>()) {
        let at = folded.iter().zip(computed).position(|(folded, computed)| folded != computed)?;
        return Some(format!("{} against {} at {at}", folded[at], computed[at]));
    }
    let (share, least) = match element {
        ElementType::F32 => (2e-6, 3e-45),
        ElementType::F16 => (1e-3, 6e-8),
        ElementType::BF16 => (8e-3, 1e-40),
        _ => (0.0, 0.0),
    };
    let (folded, computed) = (numbers(folded), numbers(computed));
    let largest =
        folded.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    let differs = |(&folded, &computed): (&f64, &f64)| {
        let allowed = least + share * if is_sum { largest } else { folded.abs().min(computed.abs()) };
        !(folded == computed || folded.is_nan() && computed.is_nan() || (folded - computed).abs() <= allowed)
    };
    let at = folded.iter().zip(&computed).position(differs)?;
    Some(format!("{:e} against {:e} at {at}", folded[at], computed[at]))
}

#[test]
fn a_call_on_constants_gives_what_a_run_gives() {
    let context = melior_tosa::context();
    let mut faults = Vec::new();
    for (name, call) in list::all() {
        let mut compared = 0;
        for (seed, element) in seeds(1).flat_map(|seed| ELEMENTS.map(|element| (seed, element))) {
            let [constants, inputs] =
                [Mode::Constants, Mode::Inputs].map(|mode| Arguments::new(&context, element, mode, seed));
            let fault =
                match outcome(call, &constants).and_then(|folded| Ok(folded.zip(outcome(call, &inputs)?))) {
                    Ok(Some((folded, computed))) => {
                        compared += 1;
                        let is_sum = constants.has_terms.get();
                        folded
                            .iter()
                            .zip(&computed)
                            .find_map(|(folded, computed)| difference(folded, computed, is_sum))
                    }
                    Ok(None) => None,
                    Err(error) => Some(error.to_string()),
                };
            faults.extend(fault.map(|fault| format!("{name} of {element}, seed {seed}: {fault}")));
        }
        faults.extend((compared == 0).then(|| format!("{name} takes none of its usual arguments")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn wild_arguments_never_panic() {
    let context = melior_tosa::context();
    let mut faults = Vec::new();
    for (name, call) in list::all() {
        for seed in seeds(60) {
            let element =
                if seed % 2 == 0 { ElementType::F32 } else { ELEMENTS[seed as usize / 2 % ELEMENTS.len()] };
            let arguments = Arguments::new(&context, element, Mode::Wild, seed);
            let export = || {
                let results = call(&arguments).unwrap_or_default();
                let stored = results.iter().filter(|result| !result.shape().contains(&0));
                arguments
                    .graph
                    .to_module(&stored.collect::<Vec<_>>())
                    .map(drop)
                    .map_err(|error| error.to_string())
            };
            let outcome = catch_unwind(AssertUnwindSafe(export)).unwrap_or(Err("a panic".to_owned()));
            faults.extend(outcome.err().map(|fault| format!("{name} of {element}, seed {seed}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
