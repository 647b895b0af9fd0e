import { type Permission, permissionsOf } from "../../app/index.js";
import { ROLES } from "../../config/index.js";
import { LOCAL } from "../auth/index.js";
import { builder, describedEnum } from "./builder.js";

const PermissionType = describedEnum<Permission>("Permission", "What a role may do beyond seeing status and counts.", {
  READ_ROWS: "See keys and values, and the error texts and comments that may quote them.",
  OPERATE: "triggerSync, cancelRun, setSchedulePaused and pinSnapshot.",
  DECIDE: "approveChanges and rejectChanges.",
  ADMINISTER: "setRetention, restoreSnapshot, previewRevert, revertRun, eraseRow and readmitRow.",
});

builder.objectType("Viewer", {
  description: "Who is asking.",
  fields: (t) => ({
    id: t.exposeID("id", { description: "The same for one token or person, whatever they are called." }),
    name: t.exposeString("name", {
      description: 'What mutations record: a token\'s name, a person\'s after "sso:", or "local" on an open server.',
    }),
    role: t.exposeString("role", {
      description: `One of ${ROLES.join(", ")}: the last of a person's several. On an open server it is admin.`,
    }),
    permissions: t.field({
      type: [PermissionType],
      description: "What the viewer may do on some pipeline. See also Pipeline.permissions.",
      resolve: (viewer) => permissionsOf(viewer),
    }),
    tokensInUse: t.boolean({
      description:
        "Whether the server asks for a token or a sign-in. If it doesn't, only its own machine can reach it.",
      resolve: ({ id }) => id !== LOCAL.id,
    }),
  }),
});

for (const type of ["Pipeline", "Group"] as const) {
  builder.objectField(type, "permissions", (t) =>
    t.field({
      type: [PermissionType],
      description: "What the viewer may do here. A person's roles can differ from one pipeline to the next.",
      resolve: (pipeline, _args, { viewer }) => permissionsOf(viewer, pipeline),
    }),
  );
}

builder.queryField("viewer", (t) =>
  t.field({
    type: "Viewer",
    description: "Who is asking, and what they may do.",
    resolve: (_root, _args, { viewer }) => viewer,
  }),
);
