//! What the generated builders need beyond TableGen.

mod constants;
pub mod results;
