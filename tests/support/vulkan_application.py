"""An application with a Vulkan device of its own, under the validation layers if they are there."""

import ctypes
import gc

import numpy as np
import vulkan as vk

from ferrule import vulkan

VALIDATION = "VK_LAYER_KHRONOS_validation"
HOST_MEMORY = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
BUFFER_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
IMAGE_USAGE = (
    vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
)
EXTENSIONS = ["VK_KHR_external_memory_fd"]
COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT


def number(handle):
    return int(vk.ffi.cast("uintptr_t", handle))


class Application:
    number = staticmethod(number)

    def __init__(self, validated):
        self.complaints = []
        self._destructors = {}
        self._create_instance(validated)
        physical = vk.vkEnumeratePhysicalDevices(self.instance)[0]
        self.memory_types = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])]
        info = vk.VkDeviceCreateInfo(pQueueCreateInfos=queues, ppEnabledExtensionNames=EXTENSIONS)
        self.logical = vk.vkCreateDevice(physical, info, None)
        self.queue = vk.vkGetDeviceQueue(self.logical, 0, 0)
        self.pool = vk.vkCreateCommandPool(self.logical, vk.VkCommandPoolCreateInfo(), None)
        entry = ctypes.cast(ctypes.CDLL("libvulkan.so.1").vkGetInstanceProcAddr, ctypes.c_void_p)
        handles = map(number, (self.instance, physical, self.logical))
        self.handles = vulkan.Handles(entry.value, *handles, 0, number(self.queue))

    def _create_instance(self, validated):
        present = [layer.layerName for layer in vk.vkEnumerateInstanceLayerProperties()]
        layers = [VALIDATION] if validated and VALIDATION in present else []
        self._listener = vk.VkDebugUtilsMessengerCreateInfoEXT(
            messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            pfnUserCallback=self._note,
        )
        hazards = vk.VkValidationFeaturesEXT(
            pEnabledValidationFeatures=[
                vk.VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
            ]
        )
        info = vk.VkInstanceCreateInfo(
            pNext=hazards if layers else None,
            pApplicationInfo=vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0)),
            ppEnabledLayerNames=layers,
            ppEnabledExtensionNames=["VK_EXT_debug_utils"],
        )
        self.instance = vk.vkCreateInstance(info, None)
        listen = vk.vkGetInstanceProcAddr(self.instance, "vkCreateDebugUtilsMessengerEXT")
        self._messenger = listen(self.instance, self._listener, None)

    def _note(self, severity, kind, data, context):
        self.complaints.append(vk.ffi.string(data.pMessage).decode())
        return vk.VK_FALSE

    def adopt(self):
        return vulkan.adopt(self.handles, EXTENSIONS)

    def _allocate(self, needs, flags):
        kind = next(
            index
            for index in range(self.memory_types.memoryTypeCount)
            if needs.memoryTypeBits >> index & 1
            and self.memory_types.memoryTypes[index].propertyFlags & flags == flags
        )
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
        return vk.vkAllocateMemory(self.logical, info, None)

    def buffer(self, contents):
        """Returns a new VkBuffer, and an array over its memory."""
        info = vk.VkBufferCreateInfo(size=contents.nbytes, usage=BUFFER_USAGE)
        buffer = vk.vkCreateBuffer(self.logical, info, None)
        memory = self._allocate(vk.vkGetBufferMemoryRequirements(self.logical, buffer), HOST_MEMORY)
        vk.vkBindBufferMemory(self.logical, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.logical, memory, 0, contents.nbytes, 0)
        array = np.frombuffer(mapped, contents.dtype).reshape(contents.shape)
        array[...] = contents
        self._destructors[number(buffer)] = (vk.vkDestroyBuffer, buffer, memory)
        return number(buffer), array

    def image(self, height, width, pixel_format):
        info = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=pixel_format,
            extent=vk.VkExtent3D(width, height, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=IMAGE_USAGE,
        )
        image = vk.vkCreateImage(self.logical, info, None)
        memory = self._allocate(vk.vkGetImageMemoryRequirements(self.logical, image), 0)
        vk.vkBindImageMemory(self.logical, image, memory, 0)
        self._destructors[number(image)] = (vk.vkDestroyImage, image, memory)
        return number(image)

    def destroy(self, handle):
        destroy, thing, memory = self._destructors.pop(handle)
        destroy(self.logical, thing, None)
        vk.vkFreeMemory(self.logical, memory, None)

    def begin(self):
        info = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.logical, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        return commands

    def finish(self, commands):
        vk.vkEndCommandBuffer(commands)
        vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(self.queue)

    def copy(self, commands, source, target, size):
        buffers = (self._destructors[handle][1] for handle in (source, target))
        vk.vkCmdCopyBuffer(commands, *buffers, 1, [vk.VkBufferCopy(0, 0, size)])

    def _change_layout(self, commands, image, old, new):
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
            oldLayout=old,
            newLayout=new,
            image=image,
            subresourceRange=vk.VkImageSubresourceRange(COLOUR, 0, 1, 0, 1),
        )
        stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, None, 0, None, 1, [barrier])

    def _move_pixels(self, handle, picture, before, after):
        """Fills the image if its layout is undefined before, and else reads it."""
        staging, array = self.buffer(picture)
        image, buffer = self._destructors[handle][1], self._destructors[staging][1]
        region = vk.VkBufferImageCopy(
            imageSubresource=vk.VkImageSubresourceLayers(COLOUR, 0, 0, 1),
            imageExtent=vk.VkExtent3D(picture.shape[1], picture.shape[0], 1),
        )
        during = vk.VK_IMAGE_LAYOUT_GENERAL
        commands = self.begin()
        self._change_layout(commands, image, before, during)
        if before == vk.VK_IMAGE_LAYOUT_UNDEFINED:
            vk.vkCmdCopyBufferToImage(commands, buffer, image, during, 1, [region])
        else:
            vk.vkCmdCopyImageToBuffer(commands, image, during, buffer, 1, [region])
        self._change_layout(commands, image, during, after)
        self.finish(commands)
        return array.copy()

    def fill_image(self, image, picture, layout):
        self._move_pixels(image, picture, vk.VK_IMAGE_LAYOUT_UNDEFINED, layout)

    def read_image(self, image, shape, layout):
        return self._move_pixels(image, np.zeros(shape, np.uint8), layout, layout)

    def close(self):
        """The layers report here what Ferrule has left on the device, or has destroyed of it."""
        gc.collect()
        for handle in list(self._destructors):
            self.destroy(handle)
        vk.vkDestroyCommandPool(self.logical, self.pool, None)
        vk.vkDestroyDevice(self.logical, None)
        stop = vk.vkGetInstanceProcAddr(self.instance, "vkDestroyDebugUtilsMessengerEXT")
        stop(self.instance, self._messenger, None)
        vk.vkDestroyInstance(self.instance, None)
