// What following a plan would take, and whether the server and the user allow it. Changes nothing.

import { counted } from "../../../base/index.js";
import type { LogPlan } from "../../change-log.js";
import { DatabaseError } from "../../database/sessions.js";

import type { Ask } from "../ask.js";
import { type Leaf, type Planned, readPlanned, whyUnpublished } from "./catalog.js";
import { guardStatements } from "./guard.js";
import { differences, readPublication } from "./publication.js";
import { readPositions } from "./slot.js";

// Amazon's servers have a role in place of the attribute.
const SERVER = `
SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('wal_level'), pg_is_in_recovery(),
  u.rolsuper, u.rolreplication OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
  has_database_privilege(current_database(), 'CREATE'),
  (SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::int,
  current_setting('max_slot_wal_keep_size') <> '-1', EXISTS (SELECT FROM pg_event_trigger WHERE evtname = $1 AND evtenabled = 'A')
FROM pg_roles u WHERE u.rolname = current_user`;

const refusal = (message: string) => new DatabaseError("DATABASE_REFUSED", message);
const OR_DEFAULT = "Or remove read: log from sourceConfig: the default needs only SELECT.";

/** Without a trigger, a migration that drops a published table's key would make the application's writes fail. */
function unguardedRefusal(name: string, exposed: readonly Leaf[]) {
  const others = exposed.length > 1 ? `, and the same for ${counted(exposed.length - 1, "other table")}` : "";
  const statements = guardStatements(name).join("; ").replace(/\s+/g, " ");
  return refusal(
    "once a table is published, dropping its primary key would make its updates and deletes fail. " +
      `Run ALTER TABLE ${exposed[0]?.sql} REPLICA IDENTITY FULL${others}. Or have a superuser add a trigger that prevents it, ` +
      (name ? `with: ${statements};` : "with the statements that the first sync prints."),
  );
}

/** Throws what would stop it. */
export async function readNeeds(ask: Ask, plan: LogPlan) {
  const name = plan.name ?? "";
  const [[user, database, level, ...flags] = []] = await ask(SERVER, name);
  const [standby, superuser, replicates, creates, hasRoom, limited, guarded] = flags.map((flag) => flag === "t");
  if (standby) throw refusal(`read: log can't follow a replica. Connect to the primary. ${OR_DEFAULT}`);
  if (level !== "logical") {
    const advice = "Run ALTER SYSTEM SET wal_level = logical, and restart the server.";
    throw refusal(`read: log needs wal_level = logical, and the server has ${level}. ${advice} ${OR_DEFAULT}`);
  }
  if (!superuser && !replicates)
    throw refusal(`this user may not use a replication slot. Run ALTER ROLE ${user} REPLICATION. ${OR_DEFAULT}`);

  const planned = await readPlanned(ask, plan);
  const publication = await readPublication(ask, name);
  const { slot } = await readPositions(ask, name);
  const wanted = planned.leaves.length > 0;
  const newPublication = publication ? !publication.sound : wanted;
  const changes = differences(publication?.sound ? publication : { entries: [] }, planned.leaves);
  const newSlot = wanted && (newPublication || slot !== "usable");

  const owners = [...new Set(changes.missing.flatMap(({ foreignOwner }) => foreignOwner ?? []))];
  const grants = [
    ...(newPublication && !creates ? [`GRANT CREATE ON DATABASE ${database} TO ${user}`] : []),
    ...(owners.length > 0 ? [`GRANT ${owners.join(", ")} TO ${user}`] : []),
  ];
  if (grants.length > 0) {
    const tables = changes.missing.map(({ sql }) => `ONLY ${sql}`).join(", ");
    const statement = newPublication ? `CREATE PUBLICATION ${name} FOR` : `ALTER PUBLICATION ${name} ADD`;
    const instead = name && changes.missing.length <= 20 ? ` Or have the owner run ${statement} TABLE ${tables}.` : "";
    throw refusal(
      `only a table's owner may publish it, with CREATE on the database. Run ${grants.join("; ")}.${instead}`,
    );
  }
  if (newSlot && slot === "missing" && !hasRoom) {
    const advice =
      'Raise max_replication_slots and restart it, or drop one that isn\'t used: "rowtrail slots" lists ours.';
    throw refusal(`the server has no replication slot to spare. ${advice}`);
  }
  const exposed = superuser || guarded ? [] : planned.leaves.filter(({ wholeIdentity }) => !wholeIdentity);
  if (exposed.length > 0) throw unguardedRefusal(name, exposed);
  const newGuard = wanted && superuser && !guarded;
  return { planned, slot, newPublication, changes, newSlot, newGuard, limited };
}

function tableWarnings({ tables }: Planned): string[] {
  return tables.flatMap((table) => {
    const keyless = table.key.length === 0 && `${table.sql} has no primary key to find its rows by. Give it one`;
    const reason = whyUnpublished(table) ?? keyless;
    return reason ? `Every run reads all of ${table.sql}, because ${reason}.` : [];
  });
}

export async function checkLog(ask: Ask, plan: LogPlan): Promise<string[]> {
  const { planned, slot, limited } = await readNeeds(ask, plan);
  const warnings = tableWarnings(planned);
  if (slot === "invalid")
    warnings.push("The server has given its slot up. The next run makes another, and reads everything.");
  if (!limited) {
    warnings.push(
      "The server keeps WAL for a slot without limit, so its disk can fill while Rowtrail doesn't run. " +
        "Run ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; SELECT pg_reload_conf().",
    );
  }
  return warnings;
}
