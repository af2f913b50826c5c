//! Runs what `lower_to_llvm` gives, in LLVM's JIT.

use std::ffi::c_void;

use melior_tosa::half::f16;
use melior_tosa::jit::{self, Array, Executable};
use melior_tosa::melior::ExecutionEngine;
use melior_tosa::melior::ir::Module;
use melior_tosa::{Constant, Element, ElementType, Port, Signature};

use crate::support::numbers;

unsafe extern "C" {
    fn free(pointer: *mut c_void);
}

/// The outputs of each of `count` runs of `main`. The lowered module must give the JIT's, but for the
/// rounding of floats.
#[track_caller]
pub fn runs_of_both(module: &Module, inputs: &[Array], count: usize) -> Vec<Vec<Vec<f64>>> {
    let executable = Executable::compile(module).unwrap();
    let engine = ExecutionEngine::new(&jit::lower_to_llvm(module).unwrap(), 0, &[], false, false);
    let signature = Signature::of(module, "main").unwrap();
    let run = |_| {
        let expected = executable.run("main", inputs).unwrap();
        for (found, expected) in call(&engine, inputs, signature.outputs()).iter().zip(&expected) {
            assert_eq!(found.shape(), expected.shape());
            let share = if expected.element_type().is_float() { 1e-5 } else { 0.0 };
            for (found, expected) in numbers(found).into_iter().zip(numbers(expected)) {
                let is_close = match expected.is_normal() {
                    true => (found - expected).abs() <= share * expected.abs(),
                    false => found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(),
                };
                assert!(is_close, "lowered, it gives {found}, and the JIT {expected}");
            }
        }
        expected.iter().map(numbers).collect()
    };
    (0..count).map(run).collect()
}

fn bytes(array: &Array) -> &[u8] {
    fn of<T: Element + bytemuck::Pod>(array: &Array) -> Option<&[u8]> {
        array.as_slice::<T>().ok().map(bytemuck::cast_slice)
    }
    [of::<f32>, of::<f16>, of::<i8>, of::<i16>, of::<i32>].iter().find_map(|read| read(array)).unwrap()
}

/// A memref's descriptor is words: its allocation, its data, an offset, its sizes and its strides.
fn descriptor(array: &Array) -> Vec<usize> {
    let start = bytes(array).as_ptr().expose_provenance();
    let sizes: Vec<_> = array.shape().iter().map(|&size| size as usize).collect();
    let strides = (1..=sizes.len()).map(|axis| sizes[axis..].iter().product());
    [start, start, 0].into_iter().chain(sizes.iter().copied()).chain(strides).collect()
}

fn call(engine: &ExecutionEngine, inputs: &[Array], outputs: &[Port]) -> Vec<Array> {
    let rank = |port: &Port| port.tensor_type().shape().unwrap().len();
    let results = vec![0; outputs.iter().map(|port| 3 + 2 * rank(port)).sum()];
    let mut descriptors: Vec<_> = [results].into_iter().chain(inputs.iter().map(descriptor)).collect();
    let mut pointers: Vec<_> = descriptors.iter_mut().map(Vec::as_mut_ptr).collect();
    let mut arguments: Vec<_> =
        pointers.iter_mut().map(|pointer| std::ptr::from_mut(pointer).cast()).collect();
    // SAFETY: the wrapper takes a pointer to the results' descriptors, and one to each input's.
    unsafe { engine.invoke_packed("main", &mut arguments) }.unwrap();

    let mut rest = &descriptors[0][..];
    let take = |port: &Port| {
        let words = rest.split_off(..3 + 2 * rank(port)).unwrap();
        let element: ElementType = port.tensor_type().element_type();
        let (width, sizes) = (element.bits().div_ceil(8) as usize, &words[3..][..rank(port)]);
        let start = std::ptr::with_exposed_provenance::<u8>(words[1] + words[2] * width);
        // SAFETY: a result is dense, and the caller's to free.
        let bytes = unsafe {
            let bytes = std::slice::from_raw_parts(start, sizes.iter().product::<usize>() * width).to_vec();
            free(std::ptr::with_exposed_provenance_mut(words[0]));
            bytes
        };
        let shape: Vec<_> = sizes.iter().map(|&size| size as i64).collect();
        Array::try_from(Constant::from_bytes(element, &shape, bytes).unwrap()).unwrap()
    };
    outputs.iter().map(take).collect()
}
