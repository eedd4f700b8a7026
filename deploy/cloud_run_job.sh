#!/usr/bin/env bash
# Schedules `exobeam run` as a nightly Cloud Run job. It reads gs://$BUCKET/job.yaml and works in
# gs://$BUCKET/job. Set WITH_DATAFLOW=1 if that config has a `dataflow:` block, and give the block
# service_account_email: exobeam-job@$PROJECT.iam.gserviceaccount.com.
set -euo pipefail
: "${PROJECT:?}" "${REGION:?}" "${BUCKET:?}" "${IMAGE:?the image built from deploy/Dockerfile}"
job="exobeam-job@$PROJECT.iam.gserviceaccount.com"
trigger="exobeam-trigger@$PROJECT.iam.gserviceaccount.com"
export CLOUDSDK_CORE_PROJECT="$PROJECT"

gcloud iam service-accounts create exobeam-job
gcloud iam service-accounts create exobeam-trigger
gcloud storage buckets add-iam-policy-binding "gs://$BUCKET" --member "serviceAccount:$job" --role roles/storage.objectUser

if [ -n "${WITH_DATAFLOW:-}" ]; then
  for role in roles/dataflow.developer roles/dataflow.worker; do
    gcloud projects add-iam-policy-binding "$PROJECT" --member "serviceAccount:$job" --role "$role"
  done
  gcloud iam service-accounts add-iam-policy-binding "$job" --member "serviceAccount:$job" --role roles/iam.serviceAccountUser
fi

# A retry resumes where the last attempt stopped, once that attempt's lease has run out.
gcloud run jobs create exobeam --region "$REGION" --image "$IMAGE" --service-account "$job" \
  --cpu 4 --memory 8Gi --task-timeout 12h --max-retries 3 \
  --command exobeam --args "run,--config,gs://$BUCKET/job.yaml,--output-dir,gs://$BUCKET/job"
gcloud run jobs add-iam-policy-binding exobeam --region "$REGION" --member "serviceAccount:$trigger" --role roles/run.invoker
gcloud scheduler jobs create http exobeam-nightly --location "$REGION" --schedule "30 2 * * *" \
  --http-method POST --oauth-service-account-email "$trigger" \
  --uri "https://run.googleapis.com/v2/projects/$PROJECT/locations/$REGION/jobs/exobeam:run"
