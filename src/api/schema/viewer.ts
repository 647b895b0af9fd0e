import { PERMISSIONS_OF, type Permission } from "../../app/index.js";
import { ROLES } from "../../config/index.js";
import { builder, describedEnum } from "./builder.js";

const PermissionType = describedEnum<Permission>("Permission", "What a role may do beyond seeing status and counts.", {
  READ_ROWS: "See keys and values, and the error texts and comments that may quote them.",
  OPERATE: "triggerSync, cancelRun, setSchedulePaused and pinSnapshot.",
  DECIDE: "approveChanges and rejectChanges.",
  ADMINISTER: "setRetention, restoreSnapshot, revertRun, eraseRow and readmitRow.",
});

builder.objectType("Viewer", {
  description: "Who is asking.",
  fields: (t) => ({
    name: t.exposeString("name", { description: 'The token\'s name, which mutations record; "local" without tokens.' }),
    role: t.exposeString("role", { description: `One of ${ROLES.join(", ")}. Without tokens it is admin.` }),
    permissions: t.field({
      type: [PermissionType],
      description: "What the role may do.",
      resolve: ({ role }) => PERMISSIONS_OF[role],
    }),
    tokensInUse: t.boolean({
      description: "Whether the server asks for tokens. If it doesn't, only its own machine can reach it.",
      resolve: (_viewer, _args, { config }) => config.api.tokens.length > 0,
    }),
  }),
});

builder.queryField("viewer", (t) =>
  t.field({
    type: "Viewer",
    description: "Who is asking, and what they may do.",
    resolve: (_root, _args, { viewer }) => viewer,
  }),
);
