//! Inputs, data and arrays. They lie on the heap, and no index reaches outside them.

use super::control::GIVE_UP;
use super::writer::{Name, Operand, RARE, Writer, counting, emit, statement};
use crate::{Op, Scalar, Value};

/// Each array starts a cache line.
pub const ALIGNMENT: usize = 64;

/// Entries in memory. Each is a row with an element for each lane if it is varying, and else one element.
pub struct Table {
    address: Name,
    element: &'static str,
    scalar: Scalar,
    pub len: usize,
    is_varying: bool,
}

impl Writer<'_> {
    /// The bytes of one entry of an array.
    pub fn entry_bytes(&self, scalar: Scalar, is_varying: bool) -> usize {
        (if scalar == Scalar::Int { 8 } else { self.shape.real_bytes }) * if is_varying { self.shape.lanes } else { 1 }
    }

    /// Takes room for `len` entries until the region ends, and returns its offset. One more entry follows them, which is
    /// for the lanes that must not reach any.
    pub fn allocate(&mut self, len: usize, entry_bytes: usize) -> usize {
        let offset = self.memory;
        self.memory += ((len + 1) * entry_bytes).next_multiple_of(ALIGNMENT);
        self.most_memory = self.most_memory.max(self.memory);
        offset
    }

    pub fn address(&mut self, offset: usize) -> Name {
        emit!(self, "getelementptr i8, ptr %memory, i64 {offset}")
    }

    pub fn declare_array(&mut self, array: Value, scalar: Scalar, len: usize) {
        let entry_bytes = self.entry_bytes(scalar, self.varying[array.index()]);
        let offset = self.allocate(len, entry_bytes);
        self.offsets.insert(array, offset);
        let address = self.address(offset);
        let bytes = (len * entry_bytes).to_string();
        self.intrinsic("memset.p0.i64", "void", &[["ptr", &address], ["i8", "0"], ["i64", &bytes], ["i1", "false"]]);
    }

    pub fn array(&mut self, array: Value) -> Table {
        let ty = self.program.type_of(array);
        Table {
            address: self.address(self.offsets[&array]),
            element: self.element(ty.scalar),
            scalar: ty.scalar,
            len: ty.size(),
            is_varying: self.varying[array.index()],
        }
    }

    /// What an [`Op::Input`], [`Op::RealData`] or [`Op::IntData`] reads. The inputs come first in memory.
    pub fn source(&self, op: Op) -> Table {
        let data = &self.program.data;
        let (address, element, scalar, len) = match op {
            Op::Input => ("%memory", self.element(Scalar::Real), Scalar::Real, self.program.inputs),
            Op::RealData => ("%reals", "double", Scalar::Real, data.reals.len()),
            _ => ("%integers", "i32", Scalar::Int, data.integers.len()),
        };
        Table { address: address.into(), element, scalar, len, is_varying: op == Op::Input }
    }

    /// The address of the entry at a uniform index.
    fn entry(&mut self, table: &Table, index: Value) -> Name {
        let operand = self.get(index);
        if !self.ranges[index.index()].indexes(table.len) {
            let is_outside = emit!(self, "icmp uge i64 {operand}, {}", table.len);
            self.leave_if(&is_outside, GIVE_UP);
        }
        emit!(
            self,
            "getelementptr {}, ptr {}, i64 {operand}",
            self.shaped(table.element, table.is_varying),
            table.address
        )
    }

    pub fn load(&mut self, table: &Table, index: Value) -> Operand {
        let operand = self.get(index);
        let is_varying = table.is_varying || operand.is_varying;
        let loaded = if operand.is_varying {
            self.gather(table, &operand)
        } else {
            let entry = self.entry(table, index);
            emit!(self, "load {}, ptr {entry}, align 4", self.shaped(table.element, is_varying))
        };
        let name = match table.scalar {
            Scalar::Real => self.cast("fptrunc", &loaded, [table.element, self.element(Scalar::Real)], is_varying),
            Scalar::Int => self.cast("sext", &loaded, [table.element, "i64"], is_varying),
            Scalar::Mask if is_varying => loaded,
            Scalar::Mask => self.cast("trunc", &loaded, [table.element, "i1"], false),
        };
        Operand::new(name, table.scalar, is_varying)
    }

    pub fn store(&mut self, table: &Table, index: Value, value: &Operand) {
        let operand = self.get(index);
        let value = self.spread_if(table.is_varying, value);
        if operand.is_varying {
            return self.scatter(table, &operand, &value);
        }
        let entry = self.entry(table, index);
        if table.is_varying {
            return self.store_row(&entry, &value);
        }
        let stored = self.cast("sext", &value.name, [&self.ty(&value), table.element], false);
        statement!(self, "store {} {stored}, ptr {entry}, align 4", table.element);
    }

    /// Stores the lanes that run.
    pub fn store_row(&mut self, address: &str, value: &Operand) {
        let ty = self.ty(value);
        let merged = match self.running.clone() {
            Some(running) => {
                // From a plain load LLVM would make a masked store, which is very slow on some CPUs.
                let old = value.like(emit!(self, "load volatile {ty}, ptr {address}, align 4"));
                self.select(&running, value, &old)
            }
            None => value.clone(),
        };
        statement!(self, "store {ty} {merged}, ptr {address}, align 4");
    }

    fn gather(&mut self, table: &Table, index: &Operand) -> Name {
        let Table { element, is_varying, .. } = *table;
        let ty = self.vector(element);
        let name = format!("gather.{}", self.suffix(element, is_varying));
        self.by_lane(&name, &ty, table, index, &[], |writer, entries| {
            let loaded = match entries {
                Entries::Row(row) => emit!(writer, "load {ty}, ptr {row}, align 4"),
                Entries::Each(addresses) => (0..).zip(addresses).fold("poison".into(), |vector, (lane, address)| {
                    let entry = emit!(writer, "load {element}, ptr {address}, align 4");
                    emit!(writer, "insertelement {ty} {vector}, {element} {entry}, i32 {lane}")
                }),
            };
            statement!(writer, "ret {ty} {loaded}");
        })
    }

    fn scatter(&mut self, table: &Table, index: &Operand, value: &Operand) {
        let ty = self.ty(value);
        let name = format!("scatter.{}", table.element);
        self.by_lane(&name, "void", table, index, &[[&ty, "%value", &value.name]], |writer, entries| {
            match entries {
                Entries::Row(row) => writer.store_row(&row, &value.like("%value".into())),
                Entries::Each(addresses) => {
                    for (lane, address) in addresses.iter().enumerate() {
                        let entry = emit!(writer, "extractelement {ty} %value, i32 {lane}");
                        statement!(writer, "store {} {entry}, ptr {address}, align 4", table.element);
                    }
                }
            }
            writer.statement("ret void");
        });
    }

    /// Calls a function that reaches a table at a varying index, and whose ends `finish` writes. It takes a whole row if
    /// the lanes that run turn out to agree, as they do on most of what comes off a tape.
    ///
    /// An index out of range sets the flag at `%faulty`. Such a lane, and one that does not run, gets the spare entry of an
    /// array, or the first of the data.
    fn by_lane(
        &mut self,
        name: &str,
        result: &str,
        table: &Table,
        index: &Operand,
        more: &[[&str; 3]],
        finish: impl Fn(&mut Self, Entries),
    ) -> Name {
        let running = self.spread(&self.running_mask());
        let [integers, masks] = [index, &running].map(|operand| self.ty(operand));
        let len = table.len.to_string();
        let args = [
            ["ptr", "%table", &*table.address],
            ["i64", "%len", &len],
            ["ptr", "%mailbox", "%mailbox"],
            ["ptr", "%faulty", "%faulty"],
            [&integers, "%index", &index.name],
            [&masks, "%running", &running.name],
        ];
        self.call(name, result, &[&args, more].concat(), |writer| {
            let index = index.like("%index".into());
            let len = Operand::new("%len".into(), Scalar::Int, false);
            writer.running = Some(running.like("%running".into()));
            if table.is_varying {
                let shared = writer.shared_index(&index, &len);
                let row = emit!(writer, "getelementptr {}, ptr %table, i64 {shared}", writer.vector(table.element));
                finish(writer, Entries::Row(row));
                writer.open_block(&"apart".into());
            }
            let addresses = writer.lane_addresses(table, &index, &len);
            finish(writer, Entries::Each(addresses));
        })
    }

    /// The index of all lanes that run, if it is in range. Else it goes to the block `apart`.
    fn shared_index(&mut self, index: &Operand, len: &Operand) -> Operand {
        let bits = self.bits(&self.running_mask());
        let first = self.intrinsic("cttz.i64", "i64", &[["i64", &bits], ["i1", "true"]]);
        let shared = len.like(emit!(self, "extractelement {} {index}, i64 {first}", self.ty(index)));
        let differs = self.test("icmp ne", index, &shared);
        let differs = self.among_running(&differs);
        let any_differs = self.any(&differs);
        let is_outside = self.test("icmp uge", &shared, len);
        let is_apart = emit!(self, "or i1 {any_differs}, {is_outside}");
        statement!(self, "br i1 {is_apart}, label %apart, label %together");
        self.open_block(&"together".into());
        shared
    }

    fn lane_addresses(&mut self, table: &Table, index: &Operand, len: &Operand) -> Vec<Name> {
        let is_inside = self.test("icmp ult", index, len);
        let is_outside = self.not(&is_inside);
        let is_faulty = self.among_running(&is_outside);
        let any_is_faulty = self.any(&is_faulty);
        statement!(self, "br i1 {any_is_faulty}, label %fault, label %reach, !prof {RARE}");
        self.open_block(&"fault".into());
        self.statement("store i8 1, ptr %faulty");
        self.jump("reach");
        self.open_block(&"reach".into());

        let lanes = self.shape.lanes;
        let reaches = self.among_running(&is_inside);
        let mut position = self.select(&reaches, index, &if table.is_varying { len.clone() } else { Operand::int(0) });
        if table.is_varying {
            let row = self.infix("mul", &position, &Operand::int(lanes as i64));
            position = self.infix("add", &row, &row.like(counting("i64", 0, lanes).into()));
        }
        // Lanes come out of memory faster than out of a register.
        statement!(self, "store volatile {} {position}, ptr %mailbox, align 8", self.ty(&position));
        let address = |lane| {
            let word = emit!(self, "getelementptr i64, ptr %mailbox, i64 {lane}");
            let position = emit!(self, "load volatile i64, ptr {word}");
            emit!(self, "getelementptr {}, ptr %table, i64 {position}", table.element)
        };
        (0..lanes).map(address).collect()
    }
}

/// The addresses that the lanes reach.
enum Entries {
    Row(Name),
    Each(Vec<Name>),
}
