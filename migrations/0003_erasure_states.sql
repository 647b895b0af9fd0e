ALTER TABLE "rowtrail"."erasures" ADD COLUMN "keep" boolean DEFAULT true NOT NULL;--> statement-breakpoint
ALTER TABLE "rowtrail"."erasures" ADD COLUMN "state" text DEFAULT 'KEPT' NOT NULL;