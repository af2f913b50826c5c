//! Modules that users have stored stay readable.

use melior_tosa::jit::{Array, Executable};

#[test]
fn modules_of_the_first_release_still_run() {
    for stored in [&include_bytes!("samples/stored.mlir")[..], include_bytes!("samples/stored.mlirbc")] {
        let context = melior_tosa::context();
        let executable = Executable::compile(&melior_tosa::read_module(&context, stored).unwrap()).unwrap();
        let outputs = executable.run("main", &[Array::new(&[1, 1, 2], vec![200u8, 2]).unwrap()]).unwrap();
        assert_eq!(outputs[0].as_slice::<u8>().unwrap(), [202]);
    }
}
