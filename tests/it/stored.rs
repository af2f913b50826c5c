//! Modules that users have stored stay readable.

use melior_tosa::jit::{Array, Executable};

#[test]
fn stored_modules_still_run() {
    let samples: [&[u8]; 3] = [
        include_bytes!("samples/stored.mlir"),
        include_bytes!("samples/stored.mlirbc"),
        include_bytes!("samples/stored.tosa"),
    ];
    for stored in samples {
        let context = melior_tosa::context();
        let executable = Executable::compile(&melior_tosa::read_module(&context, stored).unwrap()).unwrap();
        let outputs = executable.run("main", &[Array::new(&[1, 1, 2], vec![200u8, 2]).unwrap()]).unwrap();
        assert_eq!(outputs[0].as_slice::<u8>().unwrap(), [202]);
    }
}
