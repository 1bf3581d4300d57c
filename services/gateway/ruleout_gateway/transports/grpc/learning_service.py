"""Feedback and lessons over gRPC."""

from ruleout.model.base import FrozenModel
from ruleout.model.feedback import NewFeedback
from ruleout.rpc import learning_pb2 as pb
from ruleout.rpc.learning_pb2_grpc import LearningServiceServicer
from ruleout.rpc.protobuf import to_message
from ruleout_gateway.application.schemas import PageSize
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE
from ruleout_gateway.transports.grpc.investigation_service import Context, authenticate_call, parse_request


class _PageParameters(FrozenModel):
    limit: PageSize = DEFAULT_PAGE_SIZE
    cursor: str | None = None


class LearningService(LearningServiceServicer):
    def __init__(self, application: Application) -> None:
        self._access_controller, self._learning = application.access_controller, application.learning

    async def GiveFeedback(self, request: pb.GiveFeedbackRequest, context: Context) -> pb.GiveFeedbackResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            receipt = await self._learning.submit_feedback(
                principal, request.id, parse_request(request.feedback, NewFeedback)
            )
            return to_message(receipt, pb.GiveFeedbackResponse())

    async def ListLessons(self, request: pb.ListLessonsRequest, context: Context) -> pb.ListLessonsResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            page = parse_request(request, _PageParameters)
            return to_message(
                await self._learning.list_lessons(principal, page.limit, page.cursor), pb.ListLessonsResponse()
            )

    async def CorrectLesson(self, request: pb.CorrectLessonRequest, context: Context) -> pb.CorrectLessonResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            receipt = await self._learning.correct_lesson(
                principal, request.id, parse_request(request.feedback, NewFeedback)
            )
            return to_message(receipt, pb.CorrectLessonResponse())

    async def DeleteLesson(self, request: pb.DeleteLessonRequest, context: Context) -> pb.DeleteLessonResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            await self._learning.delete_lesson(principal, request.id)
            return pb.DeleteLessonResponse()

    async def ListPatterns(self, request: pb.ListPatternsRequest, context: Context) -> pb.ListPatternsResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            return to_message(
                await self._learning.list_patterns(principal, parse_request(request, _PageParameters).limit),
                pb.ListPatternsResponse(),
            )

    async def GetTrackRecord(self, request: pb.GetTrackRecordRequest, context: Context) -> pb.GetTrackRecordResponse:
        async with authenticate_call(self._access_controller, context) as principal:
            return to_message(await self._learning.get_track_record(principal), pb.GetTrackRecordResponse())
