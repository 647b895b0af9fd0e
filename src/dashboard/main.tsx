import "./styles/index.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { queryClient } from "./client/queries.ts";
import { App } from "./shell/app.tsx";
import { mount } from "./shell/mount.tsx";

mount(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
