//! Follows a page's drawing instructions, just far enough to learn where its images go.

use hayro_syntax::content::UntypedIter;
use hayro_syntax::object::{Dict, Name, Object, Stream};
use hayro_syntax::page::{Page, Resources};

use super::colour;
use super::geometry::Matrix;
use crate::error::{Fault, Result};

/// Bounds on forms that draw each other, and so on the work that a small file can ask for.
const MAX_DEPTH: usize = 16;
const MAX_OBJECTS: usize = 20_000;

/// An image, and the state in which it is drawn.
pub(super) struct Drawn<'a> {
    pub image: &'a Stream<'a>,
    pub colour_spaces: &'a Dict<'a>,
    pub state: State,
}

#[derive(Clone, Copy)]
pub(super) struct State {
    /// To the page as it is shown: turned by `/Rotate`, with y downwards.
    pub matrix: Matrix,
    /// The grey that a stencil paints with.
    pub fill: u8,
    pub opacity: u8,
    /// Whether paint can only darken the page.
    pub darkens: bool,
}

/// Calls `draw` with each image of a page, from the bottom one up.
pub(super) fn for_each_image(page: &Page, mut draw: impl FnMut(Drawn) -> Result<()>) -> Result<()> {
    let content = page.page_stream();
    if content.is_none() && page.raw().contains_key("Contents") {
        return Err(Fault::damaged("the page's content is missing"));
    }
    let matrix = Matrix(page.initial_transform(true).as_coeffs());
    let state = State { matrix, fill: 0, opacity: 255, darkens: false };
    let mut interpreter = Interpreter { draw: &mut draw, objects: 0 };
    interpreter.follow(content.unwrap_or_default(), page.resources(), state, 0)
}

struct Interpreter<'a> {
    draw: &'a mut dyn FnMut(Drawn) -> Result<()>,
    objects: usize,
}

impl Interpreter<'_> {
    fn follow(
        &mut self,
        content: &[u8],
        resources: &Resources,
        mut state: State,
        depth: usize,
    ) -> Result<()> {
        let mut saved = Vec::new();
        let mut fill_space = None;
        let mut instructions = UntypedIter::new(content);
        while let Some(instruction) = instructions.next() {
            let numbers = instruction
                .operands()
                .filter_map(|operand| Some(operand.clone().into_number()?.as_f64()));
            match (&**instruction.operator, instruction.operands().next()) {
                // Save and restore the state.
                (b"q", _) => saved.push(state),
                (b"Q", _) => state = saved.pop().unwrap_or(state),
                // Transform the coordinates.
                (b"cm", _) => {
                    if let Ok(matrix) = numbers.collect::<Vec<_>>().try_into() {
                        state.matrix = Matrix(matrix).then(state.matrix);
                    }
                }
                // Set the fill's colour: in a device's space, or in the one that `cs` has chosen.
                (b"g" | b"rg" | b"k", _) => state.fill = colour::fill(None, numbers),
                (b"sc" | b"scn", _) => state.fill = colour::fill(fill_space.clone(), numbers),
                (b"cs", Some(space)) => {
                    fill_space = colour::layout(space, &resources.color_spaces).ok();
                    state.fill = 0;
                }
                // Take the opacity and the blend mode from a named set of parameters.
                (b"gs", Some(Object::Name(name))) => {
                    state.set_blending(&resources.get_ext_g_state(name).unwrap_or_default());
                }
                // Draw an image that stands inline, or an image or form by its name.
                (b"BI", Some(Object::Stream(image))) => {
                    self.object(image, resources, state, depth)?
                }
                (b"Do", Some(Object::Name(name))) => {
                    let object = resources
                        .get_x_object(name)
                        .ok_or_else(|| Fault::damaged("an image is missing"))?;
                    self.object(&object, resources, state, depth)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Draws an image, or a form, which holds instructions of its own.
    fn object(
        &mut self,
        object: &Stream,
        resources: &Resources,
        mut state: State,
        depth: usize,
    ) -> Result<()> {
        self.objects += 1;
        if self.objects > MAX_OBJECTS || depth > MAX_DEPTH {
            return Err(Fault::unsupported("this many images and forms on a page"));
        }
        let dict = object.dict();
        if dict.get::<Name>("Subtype").as_deref() != Some(b"Form") {
            // An image without area cannot be seen, and its matrix has no inverse.
            let is_shown = state.matrix.area().is_normal() && state.opacity > 0;
            let drawn = Drawn { image: object, colour_spaces: &resources.color_spaces, state };
            return if is_shown { (self.draw)(drawn) } else { Ok(()) };
        }
        if let Some(matrix) = dict.get("Matrix") {
            state.matrix = Matrix(matrix).then(state.matrix);
        }
        let content = object.decoded().map_err(|_| Fault::damaged("a form cannot be unpacked"))?;
        match dict.get("Resources") {
            Some(own) => self.follow(&content, &Resources::new(own), state, depth + 1),
            None => self.follow(&content, resources, state, depth + 1),
        }
    }
}

impl State {
    fn set_blending(&mut self, parameters: &Dict) {
        if let Some(opacity) = parameters.get::<f32>("ca") {
            self.opacity = (255.0 * opacity).round() as u8;
        }
        if let Some(mode) = parameters.get::<Name>("BM") {
            self.darkens = matches!(&*mode, b"Multiply" | b"Darken");
        }
    }
}
