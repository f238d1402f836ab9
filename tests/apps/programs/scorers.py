from sluicegate import Score, Scorer


class Context(Scorer):
    name = "context"

    def score(self, trajectory):
        return Score(1, " | ".join(message["content"] for message in trajectory.app_prompts))
