//! The generator on a small dialect of its own.

use std::sync::Mutex;

use crate::model::{Arity, Dialect, Kind, Literal, Parameter, Presence};
use crate::{docs, emit, names, ods};

fn read(file: &str) -> Result<Dialect, String> {
    // TableGen's parser keeps global state.
    static PARSER: Mutex<()> = Mutex::new(());
    let _guard = PARSER.lock().unwrap();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
    ods::read(file, &[fixtures, env!("MLIR_INCLUDE_DIRECTORY")])
}

#[test]
fn reads_every_supported_kind_of_field() {
    let dialect = read("Supported.td").unwrap();
    let [blend, repeat] = &dialect.operations[..] else { panic!("{dialect:?}") };
    assert_eq!((blend.stem.as_str(), blend.name.as_str()), ("Blend2D", "toy.blend2d"));
    let arities: Vec<_> = blend.operands.iter().map(|operand| operand.arity).collect();
    assert_eq!(arities, [Arity::Single, Arity::Optional, Arity::Single]);
    let attributes: Vec<_> =
        blend.attributes.iter().map(|it| (it.kind.clone(), it.presence.clone())).collect();
    assert_eq!(
        attributes,
        [
            (Kind::Array { bits: 64, length: Some(2) }, Presence::Required),
            (Kind::Enum("Mode".into()), Presence::Default(Literal::Case("HARD_LIGHT".into()))),
            (Kind::Struct("Range".into()), Presence::Optional),
            (Kind::Type, Presence::Required),
        ]
    );
    assert!(repeat.terminator && !blend.terminator);
    assert_eq!(repeat.results[0].arity, Arity::Variadic);
    assert_eq!(repeat.regions[0].name, "body");
    assert_eq!(dialect.enums[0].cases[1].keyword, "4k");
    assert_eq!(dialect.structs[0].parameters[1], ("high".into(), Parameter::I64));
}

#[test]
fn emits_the_builder_that_the_records_describe() {
    let code = emit::operations(&read("Supported.td").unwrap()).to_string().replace(' ', "");
    for expected in [
        "pubstructBlend2DOperationBuilder<'c,T0,O0,O1,A0,A1>",
        "pubstructLoopOperationBuilder<'c,T0,O0,R0>",
        "pubfnimage_2(mutself,image_2:Value<'c,'_>)->Blend2DOperationBuilder<'c,T0,O0,Set,A0,A1>",
        "pubfnwith_window(mutself,window:[i64;2])",
        "pubfnmaybe_mask(mutself,mask:Option<Value<'c,'_>>)->Self",
        "pubfnr#type(",
        "pubfnremove_range(",
        "`toy.blend2d`ismissing`image_1`",
        "pubenumToyOperationRef",
    ] {
        assert!(code.contains(expected), "{expected}");
    }
}

#[test]
fn descriptions_become_inert_markdown() {
    let dialect = read("Supported.td").unwrap();
    let page = docs::operation(&dialect.operations[0]);
    assert!(
        page.contains("Blends two images.\n\nReads image\\[y, x\\].\n\n```text\nnot rust\n```"),
        "{page}"
    );
    assert!(page.contains("`HardLight` by default"), "{page}");
}

#[test]
fn an_unsupported_feature_names_its_record_and_position() {
    for (file, cause) in [
        ("Segments.td", "`right` is a second field of varying length"),
        ("Successor.td", "`next` is a successor"),
        ("UnknownAttribute.td", "`callee` is an attribute of an unknown kind"),
        ("Unnamed.td", "entry 0 of `results` has no name"),
        ("CppDefault.td", "`size` has the C++ default `1 << 3`"),
    ] {
        let message = read(file).unwrap_err();
        for expected in ["`Toy_BadOp`", cause, &format!("{file}:3:5")] {
            assert!(message.contains(expected), "{expected} not in {message}");
        }
    }
}

#[test]
fn names_follow_rust() {
    assert_eq!(names::value("input1"), "input_1");
    assert_eq!(names::value("input1_zp"), "input1_zp");
    assert_eq!(names::variant("DOUBLE_ROUND"), "DoubleRound");
    assert_eq!(names::variant("eightK"), "EightK");
    assert_eq!(names::variant("V_1_1_DRAFT"), "V1_1Draft");
}
