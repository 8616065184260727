-- `version` stays at 1, since release 0.1.0 refuses a higher one and can work beside this step.
ALTER TABLE tabmate.version ADD COLUMN migrations integer NOT NULL DEFAULT 2;

-- Where an exchange came from. Both are null in a row that was stored without them.
ALTER TABLE tabmate.memories ADD COLUMN session text, ADD COLUMN given text[];
