import { type ComponentProps, useEffect, useRef, useState } from "react";
import { formatCount } from "./format.ts";
import { Icon } from "./icon.tsx";

export interface Choice<Value extends string = string> {
  value: Value;
  label: string;
  count?: number;
}

interface ChoiceProps<Value extends string> {
  label: string;
  choices: readonly Choice<Value>[];
  value: Value;
  onChange(value: Value): void;
}

export function Select({ label, choices, value, onChange }: ChoiceProps<string>) {
  const all = choices.some((choice) => choice.value === value) ? choices : [...choices, { value, label: value }];
  return (
    <span className="select">
      <select className="input" aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
        {all.map((choice: Choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.count === undefined ? choice.label : `${choice.label} (${formatCount(choice.count)})`}
          </option>
        ))}
      </select>
      <Icon name="down" />
    </span>
  );
}

export function Segments<Value extends string>({ label, choices, value, onChange }: ChoiceProps<Value>) {
  return (
    <fieldset className="segments" aria-label={label}>
      {choices.map((choice) => (
        <button
          type="button"
          key={choice.value}
          aria-pressed={choice.value === value}
          onClick={() => onChange(choice.value)}
        >
          {choice.label} {choice.count !== undefined && <span className="count">{formatCount(choice.count)}</span>}
        </button>
      ))}
    </fieldset>
  );
}

const TYPING_PAUSE_MILLISECONDS = 200;
const TAKES_TYPING = "input:not([type=checkbox], [type=radio]), textarea, select";

type SearchProps = { label: string; value: string; onSearch(text: string): void } & ComponentProps<"input">;

/** Searches when the typing pauses. The key "/" brings the focus here. */
export function SearchField({ label, value, onSearch, ...props }: SearchProps) {
  const input = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      onSearch(typed);
      setTyped(undefined);
    }, TYPING_PAUSE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [typed, onSearch]);
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== "/" || document.activeElement?.matches(TAKES_TYPING)) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  return (
    <span className="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        className="input"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        value={typed ?? value}
        onChange={(event) => setTyped(event.target.value)}
        {...props}
      />
    </span>
  );
}
