//! PDF's colour spaces, as far as grey needs them.

use hayro_syntax::object::{Array, Dict, Name, Object, Stream};

use crate::error::{Fault, Result};
use crate::samples::{Colour, Converter, Layout};

/// The layout of 8-bit samples in a colour space, which may be one of the `named` ones.
pub(super) fn layout(space: &Object, named: &Dict) -> Result<Layout> {
    let space =
        space.clone().into_name().and_then(|name| named.get(name)).unwrap_or_else(|| space.clone());
    let (family, parameters) = split(space).ok_or_else(unknown)?;
    if !matches!(&*family, b"Indexed" | b"I") {
        return direct(&family, &parameters).ok_or_else(unknown);
    }
    let [base, _, table] = &parameters[..] else { return Err(unknown()) };
    // An indexed space: its table's colours are turned to grey once, like a row of pixels.
    let base = split(base.clone())
        .and_then(|(family, parameters)| direct(&family, &parameters))
        .ok_or_else(unknown)?;
    let table = match table {
        Object::String(bytes) => bytes.as_bytes().into(),
        Object::Stream(stream) => stream.decoded().map_err(|_| unknown())?,
        _ => return Err(unknown()),
    };
    let mut greys = vec![0; (table.len() / base.channels).min(256)];
    Converter::new(base)?.convert(&table, &mut greys);
    Ok(Layout::new(Colour::Palette(greys), 8))
}

/// The grey of a colour given as numbers from 0 to 1, by default in the device's space. Anything
/// else, such as a pattern, is taken as black.
pub(super) fn fill(space: Option<Layout>, numbers: impl Iterator<Item = f64>) -> u8 {
    let samples: Vec<_> = numbers.map(|number| (255.0 * number).round() as u8).collect();
    let space =
        space.filter(|space| space.channels == samples.len()).or_else(|| device(samples.len()));
    let mut grey = [0];
    if let Some(Ok(mut converter)) = space.map(Converter::new) {
        converter.convert(&samples, &mut grey);
    }
    grey[0]
}

fn unknown() -> Fault {
    Fault::unsupported("an image in this colour space")
}

/// A colour space is its family's name, or an array of that and its parameters.
fn split(space: Object<'_>) -> Option<(Name<'_>, Vec<Object<'_>>)> {
    match space {
        Object::Name(family) => Some((family, Vec::new())),
        Object::Array(array) => Some((array.iter().next()?, array.iter().skip(1).collect())),
        _ => None,
    }
}

/// The layout in a colour space that has no palette.
fn direct(family: &[u8], parameters: &[Object]) -> Option<Layout> {
    // More ink is darker, so the samples count downwards.
    let one_ink = Layout { inverted: true, ..Layout::new(Colour::Grey, 8) };
    match family {
        b"DeviceGray" | b"G" | b"CalGray" => device(1),
        b"DeviceRGB" | b"RGB" | b"CalRGB" => device(3),
        b"DeviceCMYK" | b"CMYK" => device(4),
        b"ICCBased" => {
            let profile = Stream::try_from(parameters.first()?.clone()).ok()?;
            device(profile.dict().get("N")?)
        }
        // The first of the three channels is the lightness.
        b"Lab" => Some(Layout { channels: 3, ..Layout::new(Colour::Grey, 8) }),
        b"Separation" => Some(one_ink),
        b"DeviceN" => {
            let inks = Array::try_from(parameters.first()?.clone()).ok()?;
            (inks.iter::<Name>().count() == 1).then_some(one_ink)
        }
        _ => None,
    }
}

fn device(channels: usize) -> Option<Layout> {
    let colour = [Colour::Grey, Colour::Rgb, Colour::Cmyk]
        .into_iter()
        .find(|colour| colour.channels() == channels);
    Some(Layout::new(colour?, 8))
}
