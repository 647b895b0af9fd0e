import { type GateMemory, NO_MEMORY } from "../gate/index.js";
import { type Db, json, type Transaction } from "../store/index.js";

export async function readGateMemory(db: Db, pipelineId: number): Promise<GateMemory> {
  const [found] = await db<
    { memory: GateMemory }[]
  >`select memory from rowtrail.gate_memories where pipeline_id = ${pipelineId}`;
  return found?.memory ?? NO_MEMORY;
}

export async function saveGateMemory(tx: Transaction, pipelineId: number, memory: GateMemory): Promise<void> {
  await tx`
    insert into rowtrail.gate_memories (pipeline_id, memory) values (${pipelineId}, ${json(tx, memory)})
    on conflict (pipeline_id) do update set memory = excluded.memory`;
}
