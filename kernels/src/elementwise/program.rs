//! A chain with its registers placed in scratch memory.

use super::strip::{CHUNK, Operands, Patch, Strip, Varies};
use super::{Instruction, Lookahead, PATCH, PlainStore, Register, functions, reduction, transfer};
use crate::{Access, Axis, Fault, LINE, Number, Reach, Stored, Worker};

/// The bytes from which a tensor is beyond the second-level cache. Nearer ones only lose by a fetch.
const FAR: usize = 2 << 20;

#[derive(Debug)]
pub struct Program {
    lines: Vec<Line>,
    /// The tensors that are worth fetching ahead, and the bytes in an element of each.
    far: Vec<(Access, usize)>,
    /// How much of the next patch is fetched at each line.
    chunks_ahead: usize,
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
    /// The bytes in an element of its register.
    width: usize,
    /// A tensor that the register is stored to unchanged, so that it can be computed there.
    home: Option<Access>,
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
        let mut homes = vec![None; instructions.len()];
        for (index, instruction) in kept() {
            instruction.inputs().iter().for_each(|input| last_use[input.0] = index);
            if let Instruction::Store(access, Stored::Plain(_), input) = instruction {
                homes[input.0] = Some(access.clone());
            }
        }
        let mut program =
            Self { lines: Vec::new(), far: Vec::new(), chunks_ahead: 0, slots: 0, capacity: PATCH, width: 4 };
        let (mut slot_of, mut free) = (vec![0; instructions.len()], Vec::new());
        for (index, instruction) in kept() {
            // Taken before the inputs are freed: a result may be laid out differently from them.
            let slot = free.pop().unwrap_or(program.slots);
            program.slots = program.slots.max(slot + 1);
            slot_of[index] = slot;
            let mut inputs = [instruction.inputs().first().map_or(0, |first| slot_of[first.0]); 3];
            for (input, &Register(register)) in inputs.iter_mut().zip(instruction.inputs()) {
                *input = slot_of[register];
                if last_use[register] == index && !free.contains(input) {
                    free.push(*input);
                }
            }
            if instruction.has_effect() {
                free.insert(0, slot);
            }
            let width = result_width(instruction);
            program.width = program.width.max(width);
            let constant = match *instruction {
                Instruction::Constant(number, bits) if number.width() == 4 => {
                    Some((bits << 32) | bits as u32 as u64)
                }
                Instruction::Constant(_, bits) => Some(bits),
                _ => None,
            };
            let constant = constant.map(|bits| Box::new(Repeated([bits; CHUNK])));
            if let Instruction::Load(access, stored) | Instruction::Store(access, stored, _) = instruction
                && access.distinct() * stored.width() >= FAR
            {
                program.far.push((access.clone(), stored.width()));
            }
            let home = homes[index].take();
            program.lines.push(Line {
                instruction: instruction.clone(),
                inputs,
                slot,
                width,
                home,
                constant,
            });
        }
        program
    }

    pub(super) fn with_columns(self, columns: usize) -> Self {
        let capacity = PATCH.max(columns.next_multiple_of(CHUNK));
        Self { capacity, chunks_ahead: capacity.div_ceil(CHUNK * self.lines.len()), ..self }
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.lines.iter().filter_map(|line| match &line.instruction {
            Instruction::Load(access, _) | Instruction::Store(access, ..) => Some(access),
            _ => None,
        })
    }

    /// What it touches in a run over `count` elements.
    pub(crate) fn reaches(&self, count: usize) -> impl Iterator<Item = Reach> {
        let whole = move |access, stored: &Stored| {
            Reach::of_access(access, stored.width(), count, Axis { size: 1, stride: 0 })
        };
        self.lines.iter().filter_map(move |line| match &line.instruction {
            Instruction::Load(access, stored) => Some(whole(access, stored)),
            Instruction::Store(access, stored, _) => Some(whole(access, stored).written()),
            Instruction::Table(address, Stored::I8, _) => Some(Reach::dense(*address, 1, 256)),
            Instruction::Table(address, ..) => Some(Reach::dense(*address, 2, 513)),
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

    #[inline(always)]
    pub(crate) fn lookahead(&self, worker: &Worker, patch: Patch) -> Lookahead {
        let strips =
            self.far.iter().filter_map(|(access, width)| transfer::in_place(worker, access, *width, patch));
        Lookahead::new(strips, patch)
    }

    /// The chain, if it does so little that a kernel of `number` can do it on the way out.
    pub(crate) fn as_plain_store(&self, number: Number) -> Option<PlainStore> {
        PlainStore::of(&self.lines.iter().map(|line| &line.instruction).collect::<Vec<_>>(), number)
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
            unsafe { self.run(worker, patch, Strip { start: source.row(row), ..source }, Lookahead::NONE) }
        }))
    }

    /// # Safety
    ///
    /// As for `finish`, and the patch fits a slot.
    pub(super) unsafe fn run(
        &self,
        worker: &Worker,
        patch: Patch,
        source: Strip,
        mut next: Lookahead,
    ) -> Result<(), Fault> {
        // SAFETY: the scratch memory holds the slots and then a strip for each. A strip is read only
        // after the line that sets it, and holds the type that its readers name.
        unsafe {
            let strips = worker.scratch.add(self.slots * self.slot_size()).cast::<Strip>();
            for line in &self.lines {
                next.advance(self.chunks_ahead);
                let memory = worker.scratch.add(line.slot * self.slot_size());
                let output = strips.add(line.slot);
                let input = |index: usize| &*strips.add(line.inputs[index]);
                let operands = |place: Strip| {
                    *output = place;
                    let inputs = [input(0), input(1), input(2)];
                    Operands { instructions: worker.instructions, patch: &patch, inputs, output: &*output }
                };
                let mapped = || operands(line.place(worker, patch, [input(0), input(1), input(2)], memory));
                match &line.instruction {
                    Instruction::Source => *output = source,
                    Instruction::Constant(..) => {
                        let start = line.constant.as_ref().map_or(std::ptr::null(), |bits| bits.0.as_ptr());
                        *output = Strip { start: start.cast(), ..Strip::NONE };
                    }
                    Instruction::Load(access, stored) => {
                        *output = transfer::load(worker, access, *stored, patch, memory);
                    }
                    Instruction::Store(access, stored, _) => {
                        transfer::store(worker, access, *stored, patch, *input(0));
                    }
                    Instruction::Apply(function, number, _) => {
                        functions::apply(*function, *number, &mapped())
                    }
                    Instruction::Reduce(kind, number, _) => {
                        let varies = Varies { by_row: true, by_column: false };
                        let totals = Strip::packed(memory, line.width, patch.columns, varies);
                        reduction::reduce(*kind, *number, &operands(totals));
                    }
                    Instruction::Table(table, stored, _) => {
                        functions::look_up(worker.memory.at(*table), *stored, &mapped());
                    }
                    Instruction::Check(_, fault) => {
                        let fails =
                            |row| (0..patch.columns).any(|column| *input(0).element::<i32>(row, column) != 0);
                        if (0..patch.rows).any(fails) {
                            return Err(*fault);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Line {
    /// Where a function of `inputs` goes: to its home if it fills that, and else to its slot's memory.
    #[inline(always)]
    fn place(&self, worker: &Worker, patch: Patch, [a, b, c]: [&Strip; 3], memory: *mut u8) -> Strip {
        let varies =
            Varies { by_row: a.pitch | b.pitch | c.pitch != 0, by_column: a.step | b.step | c.step != 0 };
        let home = self.home.as_ref().filter(|_| varies.by_column && (varies.by_row || patch.rows == 1));
        home.and_then(|access| transfer::in_place(worker, access, self.width, patch))
            .unwrap_or_else(|| Strip::packed(memory, self.width, patch.columns, varies))
    }
}

fn result_width(instruction: &Instruction) -> usize {
    let number = match *instruction {
        Instruction::Load(_, stored) => stored.number(),
        Instruction::Apply(function, number, _) => function.result(number),
        Instruction::Reduce(_, number, _) => number,
        _ => Number::I32,
    };
    number.width()
}
