import { createContext, use } from "react";
import type { Permission } from "../client/operations.generated.ts";

export const Permissions = createContext<readonly Permission[]>([]);

export const useMay = (permission: Permission): boolean => use(Permissions).includes(permission);
