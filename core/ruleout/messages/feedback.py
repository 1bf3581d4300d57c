"""Feedback events. Each announces a change that is already stored."""

from ruleout.messages.base import Message
from ruleout.model.feedback import Feedback


class FeedbackGiven(Message, topic="feedback"):
    feedback: Feedback


class LessonForgotten(Message, topic="feedback"):
    pass
