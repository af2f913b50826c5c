//! ResNet-18, with timm's names for its weights.

use anyhow::{Context, Result, ensure};
use melior_tosa::{Constant, ElementType, Graph, Tensor};
use safetensors::{Dtype, SafeTensors};

pub struct Network<'c, 'a> {
    pub graph: &'a Graph<'c>,
    pub weights: SafeTensors<'a>,
}

impl<'c> Network<'c, '_> {
    pub fn logits(&self, image: &Tensor<'c>) -> Result<Tensor<'c>> {
        let stem = self.conv_norm(image, ["conv1", "bn1"], 64, 7, 2)?.relu()?;
        let mut x = stem.max_pool().kernel_shape(&[3, 3]).strides(&[2, 2]).pads(&[1; 4]).call()?;
        for (layer, channels) in (1..).zip([64, 128, 256, 512]) {
            x = self.block(&x, &format!("layer{layer}.0"), channels, if layer == 1 { 1 } else { 2 })?;
            x = self.block(&x, &format!("layer{layer}.1"), channels, 1)?;
        }
        let (weight, bias) = (self.weight("fc.weight", &[1000, 512])?, self.weight("fc.bias", &[1000])?);
        Ok(x.global_avg_pool()?.flatten(1)?.fully_connected().weight(&weight).bias(&bias).call()?)
    }

    fn block(&self, x: &Tensor<'c>, name: &str, channels: i64, stride: i64) -> Result<Tensor<'c>> {
        let layer = |x: &Tensor<'c>, parts: [&str; 2], kernel, stride| {
            let [conv, norm] = parts.map(|part| format!("{name}.{part}"));
            self.conv_norm(x, [&conv, &norm], channels, kernel, stride)
        };
        let shortcut =
            if stride == 1 { x.clone() } else { layer(x, ["downsample.0", "downsample.1"], 1, stride)? };
        let inner = layer(x, ["conv1", "bn1"], 3, stride)?.relu()?;
        Ok(layer(&inner, ["conv2", "bn2"], 3, 1)?.add(&shortcut)?.relu()?)
    }

    /// Arithmetic on constants is done at once, so the normalisation folds into the convolution.
    fn conv_norm(
        &self,
        x: &Tensor<'c>,
        [conv, norm]: [&str; 2],
        channels: i64,
        kernel: i64,
        stride: i64,
    ) -> Result<Tensor<'c>> {
        let statistic = |name: &str| self.weight(&format!("{norm}.{name}"), &[channels]);
        let factor = statistic("running_var")?.add(1e-5)?.rsqrt()?.mul(statistic("weight")?)?;
        let bias = statistic("bias")?.sub(statistic("running_mean")?.mul(&factor)?)?;
        let weight = self.weight(&format!("{conv}.weight"), &[channels, x.shape()[1], kernel, kernel])?;
        let weight = weight.mul(factor.reshape(&[-1, 1, 1, 1])?)?;
        Ok(x.conv().weight(&weight).bias(&bias).strides(&[stride; 2]).pads(&[kernel / 2; 4]).call()?)
    }

    fn weight(&self, name: &str, shape: &[i64]) -> Result<Tensor<'c>> {
        let stored =
            self.weights.tensor(name).ok().with_context(|| format!("the file has no tensor `{name}`"))?;
        let fits = stored.dtype() == Dtype::F32
            && stored.shape().iter().map(|&size| size as i64).eq(shape.iter().copied());
        ensure!(fits, "`{name}` is {:?} {:?}, and must be F32 {shape:?}", stored.dtype(), stored.shape());
        Ok(self.graph.constant_from(Constant::from_bytes(
            ElementType::F32,
            shape,
            stored.data().to_vec(),
        )?)?)
    }
}
