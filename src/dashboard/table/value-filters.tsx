import { useState } from "react";
import type { RowFilter, TypedColumn } from "../client/operations.generated.ts";
import { setParams, usePlace } from "../shell/router.tsx";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { type Choice, Select } from "../ui/fields.tsx";
import { Value } from "../values/value.tsx";

const TESTS = {
  eq: "is",
  ne: "is not",
  contains: "contains",
  startsWith: "starts with",
  lt: "is less than",
  lte: "is at most",
  gt: "is more than",
  gte: "is at least",
  null: "is NULL",
  notNull: "is not NULL",
};
type Test = keyof typeof TESTS;

/** A URL has one parameter for each, as JSON. */
type Condition = [column: string, test: Test, value: string];

/** The parameters, each with the word for its side of a change. */
const PLACES = { where: "", whereAfter: "After", whereBefore: "Before" };
type Place = keyof typeof PLACES;

const isTest = (name: unknown): name is Test => typeof name === "string" && Object.hasOwn(TESTS, name);
const takesValue = (test: Test) => test !== "null" && test !== "notNull";

function conditionIn(text: string): Condition | undefined {
  try {
    const [column, test, value] = JSON.parse(text);
    return typeof column === "string" && isTest(test) && typeof value === "string" ? [column, test, value] : undefined;
  } catch {
    return undefined;
  }
}

function filterOf(text: string): RowFilter {
  // The server refuses an empty filter. To skip a damaged one would show rows that weren't meant.
  const [column, test, value] = conditionIn(text) ?? [];
  if (!test) return {};
  if (!takesValue(test)) return { column, isNull: test === "null" };
  return test === "ne" ? { not: { column, eq: value } } : { column, [test]: value };
}

/** Undefined where nothing is filtered. */
export function filterIn(params: URLSearchParams, place: Place, more: RowFilter[] = []): RowFilter | undefined {
  const and = [...more, ...params.getAll(place).map(filterOf)];
  return and.length > 0 ? { and } : undefined;
}

/** `present` are the columns of the moment that is shown. The others can be chosen too, and are marked. */
export function columnChoices(present: readonly TypedColumn[], all: readonly TypedColumn[] = []): Choice[] {
  const names = new Set(present.map(({ name }) => name));
  return [
    ...[...names].map((name) => ({ value: name, label: name })),
    ...all.flatMap(({ name }) => (names.has(name) ? [] : { value: name, label: `${name} (not in this snapshot)` })),
  ];
}

interface Props {
  places: readonly [Place, ...Place[]];
  columns: readonly Choice[];
}

function FilterDialog({ places, columns, onClose }: Props & { onClose(): void }) {
  const { params } = usePlace();
  const [place, setPlace] = useState(places[0]);
  const [[column, test, value], set] = useState<Condition>([columns[0]?.value ?? "", "eq", ""]);
  async function add(): Promise<void> {
    const text = JSON.stringify([column, test, takesValue(test) ? value : ""]);
    setParams({ [place]: [...new Set([...params.getAll(place), text])] });
  }
  return (
    <ConfirmDialog title="Filter by value" confirm="Add the filter" onConfirm={add} onClose={onClose}>
      <div className="row">
        {places.length > 1 && (
          <Select
            label="Side of the change"
            choices={places.map((each) => ({ value: each, label: `${PLACES[each]} the change` }))}
            value={place}
            onChange={(chosen) => setPlace(places.find((each) => each === chosen) ?? place)}
          />
        )}
        <Select label="Column" choices={columns} value={column} onChange={(chosen) => set([chosen, test, value])} />
        <Select
          label="Test"
          choices={Object.entries(TESTS).map(([name, label]) => ({ value: name, label }))}
          value={test}
          onChange={(chosen) => isTest(chosen) && set([column, chosen, value])}
        />
      </div>
      {takesValue(test) && (
        <label className="field">
          Value
          <input
            className="input mono"
            spellCheck={false}
            autoCapitalize="none"
            value={value}
            onChange={(event) => set([column, test, event.target.value])}
          />
        </label>
      )}
      <p className="muted small">
        Values compare by the column's type. Write a day as 2026-03-31. Only “contains” ignores upper and lower case.
      </p>
    </ConfirmDialog>
  );
}

export function AddFilter(props: Props) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button icon="filter" onClick={() => setAsking(true)}>
        Filter by value
      </Button>
      {asking && <FilterDialog {...props} onClose={() => setAsking(false)} />}
    </>
  );
}

export function ActiveFilters({ places }: Pick<Props, "places">) {
  const { params } = usePlace();
  const active = places.flatMap((place) => [...new Set(params.getAll(place))].map((text) => ({ place, text })));
  if (active.length === 0) return null;
  return (
    <ul className="row whole-line" aria-label="Filters">
      {active.map(({ place, text }) => {
        const [column, test, value] = conditionIn(text) ?? [];
        const said = test ? `${PLACES[place] && `${PLACES[place]}: `}${column} ${TESTS[test]}` : "A damaged filter";
        return (
          <li key={place + text} className="chip">
            <span>
              {said}{" "}
              {test && takesValue(test) && (
                <strong className="mono">
                  <Value value={value} size="cell" />
                </strong>
              )}
            </span>
            <Button
              tone="quiet"
              icon="close"
              label={`Remove the filter: ${said} ${value ?? ""}`.trim()}
              onClick={() => setParams({ [place]: params.getAll(place).filter((each) => each !== text) })}
            />
          </li>
        );
      })}
    </ul>
  );
}
