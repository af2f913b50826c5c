//! Every op of MLIR 19, and the signatures that programs are written against.

#[path = "../../../../tests/it/fields.rs"]
mod fields;
#[path = "../../../../tests/it/regions.rs"]
mod regions;
mod signatures;
mod table;

/// There is no inference here, so there is no element type to choose.
mod support {
    pub type Choice = ();

    macro_rules! choose {
        ($builder:ident, $choice:ident, $result:ident) => {
            $builder
        };
    }

    pub(crate) use choose;
}

use std::collections::BTreeSet;

use melior_tosa::melior::ir::Module;
use melior_tosa::ops::TosaOperationRef;

#[test]
fn every_op_is_built_verified_and_read_back() {
    let context = melior_tosa::context();
    let module = Module::parse(&context, include_str!("every_op.mlir")).unwrap();
    let mut seen = BTreeSet::new();
    for view in regions::descendants(module.as_operation()).into_iter().filter_map(TosaOperationRef::new) {
        let rebuilt = table::try_build(&context, view.name(), table::fields(view), ()).unwrap();
        assert_eq!(regions::print(&rebuilt), regions::print(&view.as_operation()));
        assert_eq!(
            regions::print(&table::build(&context, view.name(), table::fields(view))),
            regions::print(&rebuilt)
        );
        seen.insert(view.name());
    }
    assert_eq!(seen, TosaOperationRef::NAMES.iter().copied().collect());
    assert_eq!(table::NAMES, TosaOperationRef::NAMES);
    assert_eq!(seen.len(), 77);
}
