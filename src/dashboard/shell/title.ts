import { useEffect } from "react";

export function useTitle(...parts: string[]): void {
  const title = [...parts, "Rowtrail"].join(" · ");
  useEffect(() => {
    document.title = title;
  }, [title]);
}
