//! Operations on pairs of neighbouring lanes. A vector always starts at an even iteration, as
//! every piece of a loop does an even number.

use super::{Emitter, Part};
use crate::vectorize::graph::{Kind, Node, Rotation};
use crate::vectorize::refusal::Result;
use heliac_ir::{Constant, Mve, Type, Value};

impl Emitter<'_> {
    pub(super) fn paired(&mut self, node: Node, part: Part, ty: Type) -> Result<Value> {
        if part != Part::Whole || self.graph.varies(node).deepest() != self.vector_loop().depth {
            return Err(self.lacks("complex arithmetic of this width", node));
        }
        let mut operands = Vec::new();
        for operand in self.graph.operands(node) {
            operands.push(if ty.is_float() {
                self.floats(operand, part)?
            } else {
                self.exact(operand, part)?
            });
        }
        let (op, modes) = match self.graph.kind(node) {
            Kind::RotatedSum(rotation) => {
                (Mve::Vcaddq, vec![1, (rotation == Rotation::ThreeQuarters).into()])
            }
            Kind::RotatedProduct(rotation) if operands.len() == 2 => {
                (Mve::Vcmulq, vec![rotation as i128])
            }
            Kind::RotatedProduct(rotation) => {
                operands.rotate_right(1);
                (Mve::Vcmlaq, vec![rotation as i128])
            }
            _ => {
                let is_even =
                    (0..ty.lanes()).map(|lane| Constant::int(Type::I1, (lane % 2 == 0).into()));
                let is_even = self.func.constant(Constant::vector(is_even.collect()));
                return Ok(self.b().select(is_even, operands[0], operands[1]));
            }
        };
        self.note("complex arithmetic");
        let modes: Vec<Value> =
            modes.into_iter().map(|mode| self.func.int(Type::I32, mode)).collect();
        Ok(self.mve(op, &[modes, operands].concat(), &[], ty))
    }
}
