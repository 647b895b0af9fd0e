// The server's advice names the command line's flags. Here it names the controls that do the same.
const RELATED = '"Also erase related rows"';

const CONTROLS: [RegExp, string][] = [
  [/add --related \(related\)/g, `tick ${RELATED}`],
  [/Leave out --related \(related\)/g, "Leave out the related rows"],
  [/again with --related\b/g, `again with ${RELATED}`],
  [/Erase with --not-through (.+?) \(notThrough\)/g, 'Erase with "Follow $1" unticked'],
  [/ with --not-through \(notThrough\)/g, ""],
  [/with --keep-destination \(keepDestination\)/g, `with "Keep the destination's row"`],
  [/, with --table and --key,/g, ", by selecting them in their table's Safety Gate,"],
  [/with --withheld \(state: WITHHELD\)/g, "under Withheld"],
  [/Add --with-needed \(withNeeded\)/g, 'Tick "Also approve the changes that these need"'],
  [/with --comment \(comment\)/g, "under Comment"],
  [/sync with --reconcile\b/g, 'press "Reconcile now" under Settings'],
];

export const withoutFlags = (text: string): string =>
  CONTROLS.reduce((said, [flag, control]) => said.replace(flag, control), text);
