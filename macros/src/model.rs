//! A dialect as plain data.

#[derive(Debug)]
pub struct Dialect {
    pub name: String,
    pub operations: Vec<Operation>,
    pub enums: Vec<Enum>,
    pub structs: Vec<Struct>,
}

#[derive(Debug)]
pub struct Operation {
    /// The record's name without its dialect prefix and `Op` suffix: `Conv2D`.
    pub stem: String,
    /// With the dialect: `tosa.conv2d`.
    pub name: String,
    pub summary: String,
    pub description: String,
    pub terminator: bool,
    pub results: Vec<Value>,
    pub operands: Vec<Value>,
    pub regions: Vec<Region>,
    pub attributes: Vec<Attribute>,
}

impl Operation {
    /// Without the dialect: `conv2d`.
    pub fn mnemonic(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(_, mnemonic)| mnemonic)
    }
}

/// An operand or a result.
#[derive(Debug)]
pub struct Value {
    pub name: String,
    pub constraint: String,
    pub arity: Arity,
}

impl Value {
    /// Whether it is a list of sizes, and no tensor.
    pub fn is_shape(&self) -> bool {
        self.constraint.to_lowercase().contains("shape") && !self.constraint.contains("tensor")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arity {
    Single,
    Optional,
    Variadic,
}

#[derive(Debug)]
pub struct Region {
    pub name: String,
    pub constraint: String,
}

#[derive(Debug)]
pub struct Attribute {
    pub name: String,
    pub constraint: String,
    pub kind: Kind,
    pub presence: Presence,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Required,
    Optional,
    Default(Literal),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Integer(i64),
    /// The symbol of a case of the attribute's enum.
    Case(String),
}

/// What an attribute holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Integer {
        bits: u32,
    },
    Float,
    /// An integer or a float.
    Number,
    String,
    Type,
    Array {
        bits: u32,
        length: Option<usize>,
    },
    IndexElements,
    Elements,
    Any,
    Enum(String),
    Struct(String),
}

#[derive(Debug)]
pub struct Enum {
    pub name: String,
    pub mnemonic: String,
    pub summary: String,
    pub cases: Vec<Case>,
}

#[derive(Debug)]
pub struct Case {
    pub symbol: String,
    /// How MLIR's text spells it.
    pub keyword: String,
}

#[derive(Debug)]
pub struct Struct {
    pub name: String,
    pub mnemonic: String,
    pub summary: String,
    pub parameters: Vec<(String, Parameter)>,
}

#[derive(Debug, PartialEq)]
pub enum Parameter {
    I64,
    Enum(String),
    EnumList(String),
}
