//! The model that comes with the program. `builtin/make.py` makes it.

use std::sync::LazyLock;

use crate::Model;

impl Model {
    /// A trained model of the preset `best`, which has learnt from public handwriting. It compares
    /// pages that belong to no archive, lends its network, and is the prior of a new model.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Model> = LazyLock::new(|| {
            Model::from_bytes(include_bytes!("../../../builtin/model.safetensors"))
                .expect("the built-in model is sound")
        });
        &BUILT_IN
    }
}
