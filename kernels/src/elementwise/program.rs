//! A chain with its registers placed in scratch memory.

use super::strip::{CHUNK, Operands, Patch, Strip};
use super::{Instruction, PATCH, Register, functions, reduction, transfer};
use crate::{Access, Fault, LINE, Number, Worker};

#[derive(Debug)]
pub struct Program {
    lines: Vec<Line>,
    slots: usize,
    /// The elements that a slot holds.
    capacity: usize,
    /// The bytes in an element of the widest register.
    width: usize,
}

#[derive(Debug)]
struct Line {
    instruction: Instruction,
    inputs: [usize; 3],
    slot: usize,
    constant: Option<Box<Repeated>>,
}

#[repr(align(64))]
#[derive(Debug)]
struct Repeated([u64; CHUNK]);

impl Program {
    /// Keeps the instructions that are `needed`.
    pub fn new(instructions: Vec<Instruction>, needed: &[bool]) -> Self {
        let kept = || instructions.iter().enumerate().filter(|&(index, _)| needed[index]);
        let mut last_use = vec![0; instructions.len()];
        for (index, instruction) in kept() {
            instruction.inputs().iter().for_each(|input| last_use[input.0] = index);
        }
        let mut program = Self { lines: Vec::new(), slots: 0, capacity: PATCH, width: 4 };
        let (mut slot_of, mut free) = (vec![0; instructions.len()], Vec::new());
        for (index, instruction) in kept() {
            // Taken before the inputs are freed: a result may be laid out differently from them.
            let slot = free.pop().unwrap_or(program.slots);
            program.slots = program.slots.max(slot + 1);
            slot_of[index] = slot;
            let mut inputs = [0; 3];
            for (input, &Register(register)) in inputs.iter_mut().zip(instruction.inputs()) {
                *input = slot_of[register];
                if last_use[register] == index && !free.contains(input) {
                    free.push(*input);
                }
            }
            if instruction.has_effect() {
                free.insert(0, slot);
            }
            program.width = program.width.max(widest(instruction));
            let constant = match *instruction {
                Instruction::Constant(number, bits) if number.width() == 4 => {
                    Some((bits << 32) | bits as u32 as u64)
                }
                Instruction::Constant(_, bits) => Some(bits),
                _ => None,
            };
            let constant = constant.map(|bits| Box::new(Repeated([bits; CHUNK])));
            program.lines.push(Line { instruction: instruction.clone(), inputs, slot, constant });
        }
        program
    }

    pub(super) fn with_columns(self, columns: usize) -> Self {
        Self { capacity: PATCH.max(columns.next_multiple_of(CHUNK)), ..self }
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.lines.iter().filter_map(|line| match &line.instruction {
            Instruction::Load(access, _) | Instruction::Store(access, ..) => Some(access),
            _ => None,
        })
    }

    pub(crate) fn cost(&self, count: usize) -> usize {
        count * (self.lines.len() + 2 * self.accesses().count()) / 8
    }

    /// A line more than the elements need, so that slots fall into different cache sets.
    fn slot_size(&self) -> usize {
        self.capacity * self.width + LINE
    }

    pub(crate) fn scratch(&self) -> usize {
        (self.slots * (self.slot_size() + size_of::<Strip>())).next_multiple_of(LINE)
    }

    /// Runs the chain on a block of results from the kernel in front of it.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::run`](crate::Kernel::run), and `source` holds the block.
    pub(crate) unsafe fn finish(&self, worker: &Worker, block: Patch, source: Strip) -> Result<(), Fault> {
        let most = PATCH / block.columns.next_multiple_of(CHUNK);
        super::first_fault((0..block.rows).step_by(most).map(|row| {
            let patch =
                Patch { first: block.first + row * block.pitch, rows: most.min(block.rows - row), ..block };
            // SAFETY: the caller's promise.
            unsafe { self.run(worker, patch, Strip { start: source.row(row), ..source }) }
        }))
    }

    /// # Safety
    ///
    /// As for `finish`, and the patch fits a slot.
    pub(super) unsafe fn run(&self, worker: &Worker, patch: Patch, source: Strip) -> Result<(), Fault> {
        // SAFETY: the scratch memory holds the slots and then a strip for each. A strip is read only
        // after the line that sets it, and holds the type that its readers name.
        unsafe {
            let strips = worker.scratch.add(self.slots * self.slot_size()).cast::<Strip>();
            for line in &self.lines {
                let output = worker.scratch.add(line.slot * self.slot_size());
                let input = |index: usize| *strips.add(line.inputs[index]);
                let operands = |inputs| Operands { instructions: worker.instructions, patch, inputs, output };
                *strips.add(line.slot) = match &line.instruction {
                    Instruction::Source => source,
                    Instruction::Constant(..) => {
                        let start = line.constant.as_ref().map_or(std::ptr::null(), |bits| bits.0.as_ptr());
                        Strip { start: start.cast(), ..Strip::NONE }
                    }
                    Instruction::Load(access, stored) => {
                        transfer::load(worker, access, *stored, patch, output)
                    }
                    Instruction::Store(access, stored, _) => {
                        transfer::store(worker, access, *stored, patch, input(0));
                        continue;
                    }
                    Instruction::Apply(function, number, _) => {
                        functions::apply(*function, *number, &operands([input(0), input(1), input(2)]))
                    }
                    Instruction::Reduce(kind, number, _) => {
                        reduction::reduce(*kind, *number, &operands([input(0); 3]))
                    }
                    Instruction::Table(table, stored, _) => {
                        functions::look_up(worker.memory.at(*table), *stored, &operands([input(0); 3]))
                    }
                    Instruction::Check(_, fault) => {
                        let fails =
                            |row| (0..patch.columns).any(|column| *input(0).element::<i32>(row, column) != 0);
                        if (0..patch.rows).any(fails) {
                            return Err(*fault);
                        }
                        continue;
                    }
                };
            }
        }
        Ok(())
    }
}

fn widest(instruction: &Instruction) -> usize {
    let number = match *instruction {
        Instruction::Load(_, stored) => stored.number(),
        Instruction::Apply(function, number, _) => function.result(number),
        Instruction::Reduce(_, number, _) => number,
        _ => Number::I32,
    };
    number.width()
}
