//! `fft2d` and `rfft2d`.

use melior_tosa_kernels::Fourier;

use crate::jit::plan::planner::{Planner, Work};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::View;
use crate::{ElementType, Result};

pub fn transform(planner: &mut Planner, site: &Site) -> Result<Vec<View>> {
    let inputs = site.views()?;
    let shape = inputs[0].shape();
    let zero = planner.scalar(ElementType::F64, 0.0)?;
    let mut widen = |part: &View| {
        let wide = planner.cast(&part.broadcast(&shape)?, ElementType::F64)?;
        planner.copy_of(&wide)
    };
    let parts = [&widen(inputs[0])?, &widen(inputs.get(1).unwrap_or(&&zero))?];
    for (outer, length, inner) in [(shape[0] * shape[1], shape[2], 1), (shape[0], shape[1], shape[2])] {
        let (real, imaginary) = (parts[0].address(), parts[1].address());
        let kernel = Fourier { real, imaginary, outer, length, inner, inverse: site.flag("inverse") };
        planner.push(Work::Kernel(Box::new(kernel)), None, &parts, &parts);
    }
    parts.iter().map(|part| planner.cast(&part.sliced(2, 0, site.shape()[2]), site.element())).collect()
}
