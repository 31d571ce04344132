//! Calls. A callee becomes one function for each purpose, which runs in a scope of its own.

use std::sync::Arc;

use super::{Definition, Unit, Writer};
use crate::program::Instruction;
use crate::{Call, Callee, Error, Place, Purpose, passes};

/// A callee's function for one purpose.
#[derive(Clone)]
pub struct Written {
    callee: Arc<dyn Callee>,
    purpose: Purpose,
    name: String,
    definition: Definition,
}

impl Unit {
    fn callee(&mut self, callee: &Arc<dyn Callee>, purpose: Purpose, place: Option<Place>) -> Result<Written, Error> {
        let is_it = |known: &&Written| Arc::ptr_eq(&known.callee, callee) && known.purpose == purpose;
        if let Some(known) = self.callees.iter().find(is_it) {
            return Ok(known.clone());
        }
        let program = callee.program(purpose).map_err(|reason| Error::new(reason, place))?;
        let name = self.name("callee");
        let definition = self.function(&format!("CALLED int {name}"), &passes::serving(program, purpose)?)?;
        let written = Written { callee: callee.clone(), purpose, name, definition };
        self.callees.push(written.clone());
        Ok(written)
    }
}

impl Writer<'_> {
    /// The callee's memory follows what is in use here, and so does its tape, which it leaves as it was.
    pub(super) fn call(&mut self, call: Call, Instruction { args, place, .. }: &Instruction) -> Result<String, Error> {
        let callee = &self.program.data.callees[call.callee];
        let Written { name, definition: Definition { needs, data }, .. } =
            self.unit.callee(callee, call.purpose, *place)?;
        self.needs.reals = self.needs.reals.max(self.reals + needs.reals);
        self.needs.words = self.needs.words.max(self.words + needs.words);
        self.needs.tape = self.needs.tape.max(needs.tape);

        let mut recording = String::new();
        if call.purpose == Purpose::Record {
            let dependence = self.entry(args[1], &callee.inputs().to_string());
            recording += &format!("inner.is_constant |= {dependence} == {dependence};\n");
            if let Some(place) = place.filter(|_| !callee.is_subroutine()) {
                self.unit.lowered.callers.push(place);
                recording += &format!("inner.caller = {};\n", self.unit.lowered.callers.len());
            }
        }
        let target = self.name(args[0]);
        let source = self.name(args[1]);
        let integers = data.integers.cast_signed() - self.data.integers.cast_signed();
        let reals = data.reals.cast_signed() - self.data.reals.cast_signed();
        let scope = format!("INNER_SCOPE({source}, {target}, {}, {}, {integers}, {reals});", self.reals, self.words);
        Ok(format!("{{\n{scope}\n{recording}CALL_IN_INNER_SCOPE({name});\n}}"))
    }
}
